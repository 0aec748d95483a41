//! Error rates on seeded numbers. The benchmark's `alerts` part measures the same on more of them.

use skink_stats::changes::{Change, changes};
use skink_stats::compare::{Comparison, Likeness, Question, Verdict};
use skink_stats::simulate::{Benchmark, Machine};
use skink_stats::{Better, Shift, ShiftKind, modes};

const ONE: Benchmark = Benchmark::ONE_MODE;
const TWO: Benchmark = Benchmark::TWO_MODES;
const QUESTION: Question = Question { better: Better::Lower, threshold_percent: 2.0 };

fn percent_of(seeds: u64, holds: impl Fn(&mut Machine) -> bool) -> f64 {
    100.0 * (0..seeds).filter(|&seed| holds(&mut Machine::new(seed))).count() as f64 / seeds as f64
}

fn found(values: &[f64]) -> Vec<Change> {
    changes(values, |_| false, QUESTION).changes
}

fn indexes(changes: &[Change]) -> Vec<usize> {
    changes.iter().map(|change| change.index).collect()
}

#[test]
fn a_history_without_a_change_seldom_alerts() {
    let disturbed = Benchmark { outliers: 0.05, noise: 0.1, ..ONE };
    let sticky = [0.8, 0.9, 0.95].map(|stay| (Benchmark::sticky(stay), 5.0));
    for (benchmark, most) in [(ONE, 2.0), (TWO, 2.0), (disturbed, 2.0)].into_iter().chain(sticky) {
        for (length, seeds) in [(200, 400), (1000, 60)] {
            let alerting =
                percent_of(seeds, |machine| !found(&machine.series(&[(benchmark, length)])).is_empty());
            assert!(alerting <= most, "{alerting}% of {length} points of {benchmark:?}");
        }
    }
}

#[test]
fn a_change_is_found_where_it_is_and_for_what_it_is() {
    for gap in [0.1, 0.3, 1.0] {
        let two = Benchmark { gap, ..TWO };
        let cases = [
            (Benchmark { slow_share: 0.9, ..two }, 20, 90.0, ShiftKind::Mix),
            (two.times(1.1), 5, 95.0, ShiftKind::Moved),
        ];
        for ((after, within, least, kind), index) in
            cases.into_iter().flat_map(|case| [(case, 80), (case, 120)])
        {
            let kind_found = |seed| {
                let changes = found(&Machine::new(seed).series(&[(two, index), (after, 200 - index)]));
                Some(changes.iter().find(|change| change.index.abs_diff(index) <= within)?.shift.kind)
            };
            let kinds = Vec::from_iter((0..150).filter_map(kind_found));
            let named = kinds.iter().filter(|&&found| found == kind).count();
            let case =
                format!("{kind:?} at {index} with a gap of {gap}: {} found, {named} named", kinds.len());
            assert!(kinds.len() as f64 / 1.5 >= least && named * 10 >= kinds.len() * 9, "{case}");
        }
    }
}

#[test]
fn a_step_at_the_end_is_found_within_five_points() {
    for (benchmark, length) in [(ONE, 20), (ONE, 195), (Benchmark { outliers: 0.05, ..ONE }, 195)] {
        let is_it = |change: &Change| change.index.abs_diff(length) <= 2 && change.shift.percent > 5.0;
        let share = percent_of(150, |machine| {
            found(&machine.series(&[(benchmark, length), (benchmark.times(1.1), 5)])).iter().any(is_it)
        });
        assert!(share >= 95.0, "{share}% after {length} points of {benchmark:?}");
    }
}

#[test]
fn a_recovery_undoes_its_regression_and_an_unrelated_gain_does_not() {
    let parts = [1.0, 1.2, 1.0, 1.3, 1.22].map(|factor| (ONE.times(factor), 50));
    let changes = found(&Machine::new(1).series(&parts));
    assert_eq!(indexes(&changes), [50, 100, 150, 200]);
    assert_eq!(Vec::from_iter(changes.iter().map(|change| change.undoes)), [None, Some(50), None, None]);
    assert!((changes[0].shift.percent - 20.0).abs() < 2.0, "{:?}", changes[0]);
}

#[test]
fn a_slope_seldom_alerts_but_a_step_on_it_does() {
    let sloping = |values: Vec<f64>| {
        Vec::from_iter(values.iter().zip(0..).map(|(value, index)| value * (1.0 + f64::from(index) / 1000.0)))
    };
    assert!(percent_of(100, |machine| !found(&sloping(machine.series(&[(ONE, 200)]))).is_empty()) <= 10.0);
    let has_step = |machine: &mut Machine| {
        indexes(&found(&sloping(machine.series(&[(ONE, 120), (ONE.times(1.15), 80)])))).contains(&120)
    };
    assert!(percent_of(100, has_step) >= 95.0);
}

#[test]
fn a_short_return_at_the_end_does_not_make_modes_of_a_step() {
    let parts = [(ONE, 25), (ONE.times(0.8), 35), (ONE, 3)];
    assert!(percent_of(50, |machine| indexes(&found(&machine.series(&parts))).contains(&25)) >= 95.0);
}

#[test]
fn replicates_are_evidence_unless_they_share_their_noise() {
    let history = |machine: &mut Machine, shared_noise: f64, last_factor: f64| {
        let factors =
            Vec::from_iter((0..20).map(|_| 1.0 + shared_noise * machine.normal()).chain([last_factor]));
        let values =
            machine.series(&Vec::from_iter(factors.into_iter().map(|factor| (ONE.times(factor), 10))));
        indexes(&changes(&values, |index| index % 10 != 0, QUESTION).changes)
    };
    assert!(percent_of(100, |machine| history(machine, 0.0, 1.1) == [200]) >= 95.0);
    assert!(percent_of(100, |machine| !history(machine, 0.04, 1.0).is_empty()) <= 5.0);
}

#[test]
fn values_without_noise_or_without_logarithms_are_no_trouble() {
    for [before, after] in [[100.0, 110.0], [0.0, 50.0], [-50.0, -20.0], [1e-9, 2e-9], [1e90, 2e90]] {
        assert_eq!(found(&[before; 40]), []);
        let changes = found(&[[before; 20], [after; 20]].concat());
        assert!(
            indexes(&changes) == [20] && changes[0].shift.percent > 0.0,
            "{before} to {after}: {changes:?}"
        );
    }
}

#[test]
fn any_finite_values_give_finite_results_unless_they_change_from_zero() {
    let is_sound =
        |shift: &Shift| shift.percent.is_finite() || (shift.percent.is_infinite() && shift.typical[0] == 0.0);
    for seed in 0..300 {
        let random = &mut Machine::new(seed).random;
        let palette = Vec::from_iter(
            (0..random.usize(1..6)).map(|_| f64::from(random.i32(-1..9)) * 10f64.powi(random.i32(-12..12))),
        );
        let mut values = Vec::new();
        while values.len() < 60 {
            values.extend(vec![palette[random.usize(..palette.len())]; random.usize(1..15)]);
        }
        let replicates = random.usize(1..20);
        for change in changes(&values, |index| index % replicates != 0, QUESTION).changes {
            assert!(change.index % replicates == 0 && is_sound(&change.shift), "{seed}: {change:?}");
            assert!(change.range.contains(&change.index) && *change.range.start() > 0, "{seed}: {change:?}");
        }
        let (base, new) = (&values[..30], &values[30..60]);
        for comparison in
            [Comparison::of_rounds(base, new, QUESTION), Comparison::of_lists(base, new, QUESTION)]
        {
            let interval = comparison.interval();
            assert!(
                interval.low <= interval.estimate && interval.estimate <= interval.high,
                "{seed}: {interval:?}"
            );
        }
        assert!(is_sound(&Shift::between(base, new, 2.0)), "{seed}");
    }
}

#[test]
fn the_range_holds_the_culprit_at_any_age() {
    let disturbed = Benchmark { outliers: 0.05, ..ONE };
    let cases = [
        (ONE, ONE.times(1.1), &[3, 4, 40][..]),
        (ONE, ONE.times(1.04), &[10, 40]),
        (disturbed, disturbed.times(1.1), &[3, 10]),
        (TWO, TWO.times(1.1), &[5, 10]),
        (TWO, Benchmark { slow_share: 0.9, ..TWO }, &[60]),
    ];
    for (before, after, ages) in cases {
        let alerts = Vec::from_iter(ages.iter().flat_map(|&age| {
            (0..400 / ages.len() as u64).filter_map(move |seed| {
                let changes = found(&Machine::new(seed).series(&[(before, 100), (after, age)]));
                changes.into_iter().find(|change| change.index.abs_diff(100) <= 20)
            })
        }));
        let missed = alerts.iter().filter(|change| !change.range.contains(&100)).count();
        assert!(
            alerts.len() >= 200 && missed * 100 <= alerts.len(),
            "{missed} of {} for {after:?}",
            alerts.len()
        );
    }
}

#[test]
fn a_clear_step_mostly_has_a_range_of_one_revision() {
    for age in [3, 50] {
        let is_exact = |machine: &mut Machine| matches!(&found(&machine.series(&[(ONE, 100), (ONE.times(1.3), age)]))[..], [only] if only.range == (100..=100));
        assert!(percent_of(100, is_exact) >= 85.0, "{age}");
    }
}

#[test]
fn a_random_walk_seldom_alerts_but_a_step_in_it_does() {
    let walk = |machine: &mut Machine, parts: &[(Benchmark, usize)]| {
        let values = machine.series(parts);
        changes(&machine.wandering(values, 0.01), |_| false, QUESTION)
    };
    for quiet in [0.0, 0.01].map(|noise| Benchmark { noise, ..ONE }) {
        let walks = Vec::from_iter((0..10).map(|seed| walk(&mut Machine::new(seed), &[(quiet, 1000)])));
        let alerts: usize = walks.iter().map(|walk| walk.changes.len()).sum();
        assert!(alerts <= 2 * walks.len() && walks.iter().all(|walk| walk.wanders), "{alerts} alerts");
        let has_step = |machine: &mut Machine| {
            let changes = walk(machine, &[(quiet, 100), (quiet.times(1.15), 100)]).changes;
            changes.iter().any(|change| change.range.contains(&100))
        };
        assert!(percent_of(50, has_step) >= 90.0);
    }
}

#[test]
fn a_staircase_of_small_regressions_is_no_random_walk() {
    let stairs = [1.0, 1.04, 1.08, 1.12, 1.16, 1.2].map(|factor| (ONE.times(factor), 40));
    assert!(percent_of(50, |machine| found(&machine.series(&stairs)).len() >= 4) >= 70.0);
}

#[test]
fn a_short_bump_is_one_regression_and_its_recovery() {
    let quiet = Benchmark { noise: 0.007, ..ONE };
    let is_found = |machine: &mut Machine| {
        let changes = found(&machine.series(&[(quiet, 150), (quiet.times(1.035), 11), (quiet, 49)]));
        matches!(&changes[..], [up, down] if up.range.contains(&150) && down.undoes == Some(up.index))
    };
    assert!(percent_of(200, is_found) >= 98.0);
}

#[test]
fn a_short_history_leaves_sticky_modes_undecided() {
    for stay in [0.8, 0.9, 0.95] {
        let alerts =
            |machine: &mut Machine| !found(&machine.series(&[(Benchmark::sticky(stay), 100)])).is_empty();
        assert!(percent_of(400, alerts) <= 5.0, "{stay}");
    }
    let (fast, slow) = ((ONE, 30), (ONE.times(1.3), 30));
    let alerts_and_undecided = |parts: &[(Benchmark, usize)]| {
        let findings = changes(&Machine::new(1).series(parts), |_| false, QUESTION);
        [indexes(&findings.changes), indexes(&findings.undecided)]
    };
    assert_eq!(alerts_and_undecided(&[fast, slow, fast]), [vec![], vec![30, 60]]);
    assert_eq!(alerts_and_undecided(&[fast, slow, fast, slow]), [vec![], vec![30, 60, 90]]);
    assert_eq!(alerts_and_undecided(&[slow, fast, (slow.0, 3)]), [vec![30, 60], vec![]]);
}

#[test]
fn each_change_of_a_long_history_is_found_once() {
    // The first window has 4,096 points, and leaves its last 256 to the next.
    for steps in [[3839, 7700], [3841, 4095], [3584, 4097]] {
        let parts = [(ONE, steps[0]), (ONE.times(1.3), steps[1] - steps[0]), (ONE, 9000 - steps[1])];
        let changes = found(&Machine::new(1).series(&parts));
        assert_eq!((indexes(&changes), changes[1].undoes), (steps.to_vec(), Some(steps[0])));
    }
}

#[test]
fn modes_are_found_and_a_tail_is_none() {
    let count = |benchmark, wanted| {
        percent_of(100, |machine| modes(&machine.series(&[(benchmark, 100)])).len() == wanted)
    };
    assert!(
        count(ONE, 1) >= 97.0
            && count(TWO, 2) >= 97.0
            && count(Benchmark { outliers: 0.05, ..ONE }, 1) >= 90.0
    );
    let three = modes(&Machine::new(1).series(&[(TWO, 200), (ONE.times(2.0), 100)]));
    assert_eq!(Vec::from_iter(three.iter().map(|mode| (mode.value / 10.0).round())), [10.0, 13.0, 20.0]);
}

/// As `skink compare` runs them, on a machine whose speed wanders by `drift` in each run.
fn live(machine: &mut Machine, sides: [Benchmark; 2], drift: f64, question: Question) -> Verdict {
    let (mut values, mut load) = ([Vec::new(), Vec::new()], 1.0);
    loop {
        let first = machine.random.usize(..2);
        for side in [first, 1 - first] {
            load *= 1.0 + drift * (0.1 + machine.normal());
            values[side].push(machine.run(sides[side]) * load);
        }
        let comparison = Comparison::of_rounds(&values[0], &values[1], question);
        if comparison.is_clear || values[0].len() == 200 {
            return comparison.verdict;
        }
    }
}

#[test]
fn stopping_early_keeps_the_error_rate_and_finds_ten_percent() {
    let disturbed = Benchmark { noise: 0.07, outliers: 0.1, ..ONE };
    let benchmarks = [ONE, disturbed, TWO, Benchmark { gap: 1.0, ..TWO }, Benchmark::sticky(0.9)];
    for (benchmark, drift) in
        benchmarks.into_iter().flat_map(|benchmark| [(benchmark, 0.0), (benchmark, 0.03)])
    {
        let share = |new| {
            percent_of(100, |machine| live(machine, [benchmark, new], drift, QUESTION) == Verdict::Regression)
        };
        let (same, slower) = (share(benchmark), share(benchmark.times(1.1)));
        assert!(
            same <= 5.0 && slower >= 95.0,
            "{same}% and {slower}% for {benchmark:?} with a drift of {drift}"
        );
    }
}

#[test]
fn a_few_rounds_decide_a_large_change_and_keep_the_error_rate() {
    let noisy = Benchmark { noise: 0.1, ..ONE };
    for rounds in [3, 4, 6, 9] {
        let share = |new, verdicts: &[Verdict]| {
            percent_of(1000, |machine| {
                let [base, new] = [noisy, new].map(|benchmark| machine.series(&[(benchmark, rounds)]));
                verdicts.contains(&Comparison::of_all_rounds(&base, &new, QUESTION).verdict)
            })
        };
        let same = share(noisy, &[Verdict::Regression, Verdict::Improvement]);
        let slower = share(noisy.times(10.0), &[Verdict::Regression]);
        assert!(same <= 5.0 && slower >= 99.0, "{same}% and {slower}% in {rounds} rounds");
    }
}

#[test]
fn a_rise_from_zero_is_a_regression_without_a_percentage() {
    let (zeros, threes) = ([0.0; 12], [3.0; 12]);
    assert_eq!(found(&[zeros, threes].concat())[0].shift.percent, f64::INFINITY);
    assert_eq!(found(&[threes, zeros].concat())[0].shift.percent, -100.0);
    for compare in [Comparison::of_rounds, Comparison::of_lists] {
        let rise = compare(&zeros, &threes, QUESTION);
        assert_eq!((rise.verdict, rise.interval().estimate), (Verdict::Regression, f64::INFINITY));
        assert_eq!(compare(&zeros, &zeros, QUESTION).verdict, Verdict::NoChange);
    }
}

#[test]
fn each_verdict_is_reached() {
    let share =
        |sides, question, verdict| percent_of(60, |machine| live(machine, sides, 0.0, question) == verdict);
    let for_scores = Question { better: Better::Higher, ..QUESTION };
    assert!(share([ONE, ONE.times(1.005)], QUESTION, Verdict::NoChange) >= 90.0);
    assert!(share([ONE, ONE.times(0.9)], QUESTION, Verdict::Improvement) >= 95.0);
    assert!(share([ONE, ONE.times(0.9)], for_scores, Verdict::Regression) >= 95.0);
    assert!(share([TWO, Benchmark { slow_share: 0.9, ..TWO }], QUESTION, Verdict::Regression) >= 95.0);
    assert!(share([TWO, TWO], QUESTION, Verdict::Inconclusive) >= 90.0);
}

#[test]
fn stored_results_keep_the_error_rate_too() {
    let share = |base, new, lengths: [usize; 2]| {
        percent_of(200, |machine| {
            let (base, new) = (machine.series(&[(base, lengths[0])]), machine.series(&[(new, lengths[1])]));
            Comparison::of_lists(&base, &new, QUESTION).verdict == Verdict::Regression
        })
    };
    for benchmark in [Benchmark { noise: 0.1, ..ONE }, TWO, Benchmark::sticky(0.9)] {
        assert!(share(benchmark, benchmark, [40, 25]) <= 5.0, "{benchmark:?}");
    }
    assert!(share(ONE, ONE.times(1.1), [5, 10]) >= 95.0 && share(TWO, TWO.times(1.1), [60, 60]) >= 95.0);
}

#[test]
fn the_rows_of_a_table_share_the_error_rate() {
    const ROWS: usize = 50;
    let noisy = Benchmark { noise: 0.05, ..ONE };
    let verdict = |machine: &mut Machine, new, rows| {
        let (base, new) = (machine.series(&[(noisy, 10)]), machine.series(&[(new, 10)]));
        Comparison::of_table_row(&base, &new, QUESTION, rows).verdict
    };
    let with_false_change = |rows| {
        let is_change = |verdict| matches!(verdict, Verdict::Regression | Verdict::Improvement);
        percent_of(100, |machine| (0..ROWS).any(|_| is_change(verdict(machine, noisy, rows))))
    };
    assert!(with_false_change(ROWS) <= 5.0 && with_false_change(1) >= 50.0);
    assert!(
        percent_of(100, |machine| verdict(machine, noisy.times(1.2), ROWS) == Verdict::Regression) >= 95.0
    );
}

#[test]
fn a_commit_goes_with_the_end_that_it_is_like() {
    let is_judged_bad = |machine: &mut Machine, tested| {
        let mut values = [const { Vec::new() }; 3];
        loop {
            values
                .iter_mut()
                .zip([TWO, tested, TWO.times(1.12)])
                .for_each(|(own, benchmark)| own.push(machine.run(benchmark)));
            let likeness = Likeness::of_rounds(
                values.each_ref().map(|own| &own[..]),
                Question { threshold_percent: 6.0, ..QUESTION },
            );
            if likeness.is_clear || values[0].len() == 200 {
                return likeness.is_bad;
            }
        }
    };
    assert!(percent_of(200, |machine| is_judged_bad(machine, TWO)) <= 2.0);
    assert!(percent_of(200, |machine| is_judged_bad(machine, TWO.times(1.12))) >= 98.0);
}
