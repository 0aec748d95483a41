use framehop::Unwinder;
use framehop::aarch64::{PtrAuthMask, UnwindRegsAarch64, UnwinderAarch64};
use framehop::x86_64::UnwinderX86_64;
use skink_unwind::arch::{Aarch64, Arch, Host};
use skink_unwind::{CachedRule, End};
use xtask::platform::Architecture;

use crate::snapshots::{self, Snapshots, Stack, hop};

fn assert_agree<A: Arch, U>(snapshots: &Snapshots, registers: impl Fn(&Stack) -> U::UnwindRegs)
where
    U: Unwinder<Module = framehop::Module<Vec<u8>>, Cache: Default> + Default,
{
    let (framehop, mut its_cache) = (snapshots.framehop::<U>(), U::Cache::default());
    let (mut cache, mut equal) = ([CachedRule::default(); 512], 0);
    for stack in &snapshots.stacks {
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        assert_eq!(snapshots.walk::<A>(stack, &mut cache, &mut ours), End::Root, "{ours:x?}");
        hop(&framehop, &mut its_cache, stack, registers(stack), &mut theirs);
        // framehop gives up at rules that need more registers than it keeps.
        assert!(ours.starts_with(&theirs), "ours: {ours:x?}\nframehop's: {theirs:x?}");
        equal += usize::from(ours == theirs);
    }
    assert!(equal >= 190, "{equal} of {} stacks are equal", snapshots.stacks.len());
}

#[test]
fn stacks_agree() {
    for flag in ["-fomit-frame-pointer", "-fno-omit-frame-pointer"] {
        let output = snapshots::take(&[flag]);
        let snapshots = Snapshots::parse(&output);
        match Architecture::tested().name {
            "aarch64" => {
                assert_agree::<Aarch64, UnwinderAarch64<_>>(&snapshots, |Stack { registers, .. }| {
                    let mask = PtrAuthMask(u64::MAX >> 16);
                    UnwindRegsAarch64::new_with_ptr_auth_mask(
                        mask,
                        registers[30],
                        registers[31],
                        registers[29],
                    )
                })
            }
            _ => assert_agree::<Host, UnwinderX86_64<_>>(&snapshots, snapshots::x86_64_registers),
        }
    }
}
