use std::sync::atomic::AtomicU64;

use skink_wire::UnwindRules;
use skink_wire::record::InstanceId;

fn memory(words: usize) -> Vec<AtomicU64> {
    (0..words).map(|_| AtomicU64::new(0)).collect()
}

/// Room for the buckets and a few thousand nodes.
const WORDS: usize = 150_000;

#[test]
fn the_newest_rule_for_an_address_holds_in_its_process_alone() {
    for seed in 0..20 {
        let (memory, mut random) = (memory(WORDS), fastrand::Rng::with_seed(seed));
        let (rules, base) = (UnwindRules::new(&memory).unwrap(), random.u64(..1 << 47));
        let mut naive = Vec::new();
        for number in 0..100 {
            let (instance, start) = (InstanceId(random.u32(1..3)), base + random.u64(..2000));
            let (range, rule) = (start..start + random.u64(..600), random.bool().then_some(number));
            rules.set(instance, range.clone(), rule).unwrap();
            naive.push((instance, range, rule));
        }
        for (instance, address) in
            (base..base + 2700).flat_map(|address| [1, 2, 3].map(|id| (InstanceId(id), address)))
        {
            let newest = naive.iter().rfind(|(own, range, _)| *own == instance && range.contains(&address));
            assert_eq!(rules.find(instance, address), newest.and_then(|(.., rule)| *rule), "seed {seed}");
        }
    }
}

#[test]
fn a_full_table_says_so_and_a_damaged_one_holds_no_reader() {
    let memory = memory(WORDS);
    let rules = UnwindRules::new(&memory).unwrap();
    assert!(rules.set(InstanceId(1), 0..u64::MAX, Some(1)).is_err());
    assert_eq!(rules.find(InstanceId(1), 5), Some(1));
    // Every list now leads to the first node, and that to itself.
    memory.iter().for_each(|word| word.store(1, std::sync::atomic::Ordering::Relaxed));
    assert_eq!(rules.find(InstanceId(1), 5), None);
}
