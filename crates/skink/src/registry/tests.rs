use super::table::Table;

#[test]
fn random_changes_agree_with_a_list_that_is_searched_in_full() {
    for seed in 0..50 {
        let (mut random, table, mut naive) =
            (fastrand::Rng::with_seed(seed), Table::new(), Vec::<(u64, u64)>::new());
        for _ in 0..1000 {
            let (start, length) = (random.u64(1..2000), random.u64(1..12));
            let overlapping = |&&(from, to): &&(u64, u64)| from < start + length && start < to;
            let expected = naive.iter().filter(overlapping).map(|&(from, _)| from).max();
            let (except, _) = random.choice(&naive).copied().unwrap_or_default();
            let other =
                naive.iter().filter(overlapping).map(|&(from, _)| from).filter(|&from| from != except).max();
            assert_eq!(table.write().overlap(&(start..start + length), except), other);
            if random.u8(..4) == 0 && except > 0 {
                table.write().remove(except);
                naive.retain(|&(from, _)| from != except);
            } else {
                assert_eq!(table.write().insert(start..start + length, start).err(), expected);
                if expected.is_none() {
                    naive.push((start, start + length));
                }
            }
            let address = random.u64(..2020);
            let found = naive
                .iter()
                .find(|(from, to)| (*from..*to).contains(&address))
                .map(|&(from, _)| (from, from));
            assert_eq!(table.find(address, |start, &value| (start, value)), found);
        }
        let mut listed = Vec::new();
        table.for_each(|range, _| listed.push((range.start, range.end)));
        naive.sort_unstable();
        assert_eq!(listed, naive);
    }
}
