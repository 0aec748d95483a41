use anyhow::Result;
use xtask::{tools, workspace};

use super::Bench;
use super::rounds::{CONTROL, PLAIN};

pub fn run(bench: &Bench) -> Result<()> {
    let (python, script) = (tools::python("3.13"), workspace().join("xtask/programs/calls.py"));
    let mut handler = bench.command(&python);
    handler.env("LD_PRELOAD", bench.build_library("empty_handler")?);
    // py-spy often fails to wait for its child after it has saved its profile. It must not stop and continue the child,
    // since the turns do that.
    let mut spy = bench.command("sh".as_ref());
    spy.args(["-c", r#"rm -f spy.txt; "$@"; test -s spy.txt"#, "sh"]).arg(tools::install_py_spy()?);
    spy.args(["record", "--nonblocking", "--rate=1000", "--format=raw", "--output=spy.txt", "--"])
        .arg(&python);
    let mut contenders = vec![
        (PLAIN, bench.command(&python)),
        (CONTROL, bench.command(&python)),
        ("empty handler", handler),
        ("skink", bench.record(&[], &python)),
        ("py-spy", spy),
    ];
    for (_, command) in &mut contenders {
        command.arg(&script);
    }
    let rounds = bench.compete_in_turns("Python 3.13, a program that does little but call", contenders)?;
    println!("  skink above empty handler: {:.1} points", rounds.points_above("skink", "empty handler"));
    Ok(())
}
