//! Runs each contender once in each round, and compares it with the others in that round.

use std::fs::{self, File};
use std::process::Command;
use std::time::SystemTime;

use anyhow::Result;
use skink_profile::Run;

use super::Bench;
use super::statistics::Estimate;
use super::turns::{Times, run_alone, run_in_turns};

/// The first contender, which all are compared with.
pub const PLAIN: &str = "plain";
/// A second plain run, which shows how far apart two identical commands come out.
pub const CONTROL: &str = "plain again";

/// Where a command may write its peak memory, in KiB.
const PROBE_VARIABLE: &str = "PROBE_FILE";

#[derive(Clone, Default)]
pub struct Measurement {
    /// The elapsed time of the whole command, including saving.
    pub seconds: f64,
    /// The CPU time of all the command's processes and threads, including saving.
    pub cpu_seconds: f64,
    peak_mib: Option<f64>,
    latency_ms: Option<f64>,
    /// This is filled in only for Skink.
    pub run: Run,
    pub saved_after_ms: f64,
    /// From the target's exit to Skink's own, after it has printed its summary.
    pub ended_after_ms: f64,
    explain_ms: f64,
}

impl From<Times> for Measurement {
    fn from(Times { elapsed, cpu }: Times) -> Self {
        Measurement { seconds: elapsed.as_secs_f64(), cpu_seconds: cpu.as_secs_f64(), ..Default::default() }
    }
}

pub type Contenders = Vec<(&'static str, Command)>;

pub struct Rounds {
    names: Vec<&'static str>,
    rounds: Vec<Vec<Measurement>>,
}

impl Bench {
    pub fn compete(&self, title: &str, contenders: Contenders) -> Result<Rounds> {
        self.measure_rounds(contenders).inspect(|rounds| rounds.print(title))
    }

    /// A round's commands run in turns, which resolves smaller differences. Only their times are measured.
    pub fn compete_in_turns(&self, title: &str, contenders: Contenders) -> Result<Rounds> {
        let rounds = self.repeat(contenders, |commands| {
            Ok(run_in_turns(commands)?.into_iter().map(Measurement::from).collect())
        });
        rounds.inspect(|rounds| rounds.print(title))
    }

    pub fn measure_rounds(&self, contenders: Contenders) -> Result<Rounds> {
        self.repeat(contenders, |commands| {
            commands.into_iter().map(|command| self.measure(command)).collect()
        })
    }

    /// `measure` gets the commands in a new order each time, and returns their measurements in that order.
    fn repeat(
        &self,
        mut contenders: Contenders,
        measure: impl Fn(Vec<&mut Command>) -> Result<Vec<Measurement>>,
    ) -> Result<Rounds> {
        let (mut random, mut rounds) = (fastrand::Rng::with_seed(1), Vec::new());
        for _ in 0..=self.rounds {
            let mut shuffled = Vec::from_iter(contenders.iter_mut().map(|(_, command)| command).enumerate());
            random.shuffle(&mut shuffled);
            let (indexes, commands): (Vec<_>, Vec<_>) = shuffled.into_iter().unzip();
            let mut round = Vec::from_iter(indexes.into_iter().zip(measure(commands)?));
            round.sort_by_key(|&(index, _)| index);
            rounds.push(round.into_iter().map(|(_, measured)| measured).collect());
        }
        // The first round warms the caches.
        Ok(Rounds { names: contenders.iter().map(|&(name, _)| name).collect(), rounds: rounds.split_off(1) })
    }

    fn measure(&self, command: &mut Command) -> Result<Measurement> {
        let [probe, output] = ["probe", "output"].map(|name| self.folder.path().join(name));
        fs::write(&probe, "")?;
        let times = run_alone(command.env(PROBE_VARIABLE, &probe).stdout(File::create(&output)?))?;
        let ended = SystemTime::now();
        let mut measured = Measurement {
            peak_mib: fs::read_to_string(probe)?.parse::<f64>().ok().map(|kib| kib / 1024.0),
            latency_ms: latency_ms(&fs::read_to_string(output)?),
            ..times.into()
        };
        if command.get_program() == self.skink {
            (measured.run, measured.saved_after_ms) = self.last_run()?;
            measured.ended_after_ms = super::ms_after_exit(&measured.run, ended);
            measured.explain_ms = 1e3 * timed(self.command(&self.skink).arg("explain"))?;
        }
        Ok(measured)
    }
}

pub fn timed(command: &mut Command) -> Result<f64> {
    Ok(run_alone(command)?.elapsed.as_secs_f64())
}

/// A service prints `longest wait ...: N ms`, which matters more than its run time.
fn latency_ms(output: &str) -> Option<f64> {
    output.strip_prefix("longest wait")?.split_once(": ")?.1.split(' ').next()?.parse().ok()
}

impl Rounds {
    /// `value` gets the measurements of the named contenders, from one round.
    pub fn estimate<const N: usize>(
        &self,
        names: [&str; N],
        value: impl Fn([&Measurement; N]) -> f64,
    ) -> Estimate {
        let indexes =
            names.map(|name| self.names.iter().position(|&known| known == name).expect("it has competed"));
        Estimate::of(self.rounds.iter().map(|round| value(indexes.map(|index| &round[index]))))
    }

    pub fn time(&self, name: &str) -> Estimate {
        self.estimate([name, PLAIN], |[own, plain]| own.seconds / plain.seconds)
    }

    /// Returns the latency as a fraction of the plain run's, if that reports one.
    pub fn latency(&self, name: &str) -> Option<Estimate> {
        let ms = |measured: &Measurement| measured.latency_ms.unwrap_or(f64::NAN);
        self.rounds[0][0].latency_ms.map(|_| self.estimate([name, PLAIN], |[own, plain]| ms(own) / ms(plain)))
    }

    /// Returns how much longer `name` takes than `other`, in percent of a plain run.
    pub fn points_above(&self, name: &str, other: &str) -> Estimate {
        self.estimate([name, other, PLAIN], |[own, other, plain]| {
            100.0 * (own.seconds - other.seconds) / plain.seconds
        })
    }

    /// Like [`points_above`](Self::points_above), but in CPU time.
    pub fn cpu_points_above(&self, name: &str, other: &str) -> Estimate {
        self.estimate([name, other, PLAIN], |[own, other, plain]| {
            100.0 * (own.cpu_seconds - other.cpu_seconds) / plain.cpu_seconds
        })
    }

    fn print(&self, title: &str) {
        println!("\n{title}: {:.3} s plain", self.estimate([PLAIN], |[plain]| plain.seconds));
        for (index, &name) in self.names.iter().enumerate().skip(1) {
            let cpu = self.estimate([name, PLAIN], |[own, plain]| own.cpu_seconds / plain.cpu_seconds);
            print!("  {name:<20} time x {:.3}   CPU x {cpu:.3}", self.time(name));
            if self.rounds[0][index].peak_mib.is_some() {
                let extra = |[own, plain]: [&Measurement; 2]| {
                    own.peak_mib.unwrap_or(0.0) - plain.peak_mib.unwrap_or(0.0)
                };
                print!("   peak memory + {:.1} MiB", self.estimate([name, PLAIN], extra));
            }
            println!();
        }
    }

    pub fn print_recording(&self, name: &str) {
        let until_exit =
            self.estimate([name, PLAIN], |[own, plain]| own.run.duration_us as f64 / 1e6 / plain.seconds);
        println!("  {name}, until the target exits: time x {until_exit:.3}");
        println!("  profile on disk {:.0} ms after that", self.estimate([name], |[own]| own.saved_after_ms));
        println!(
            "  summary printed and skink gone {:.0} ms after it",
            self.estimate([name], |[own]| own.ended_after_ms)
        );
        println!("  explain takes {:.0} ms", self.estimate([name], |[own]| own.explain_ms));
        let handler = self.estimate([name], |[own]| own.run.counts.median_handler_ns as f64 / 1e3);
        let depth = self.estimate([name], |[own]| own.run.counts.median_depth as f64);
        println!("  handler {handler:.1} µs, for {:.0} frames", depth.median);
    }
}
