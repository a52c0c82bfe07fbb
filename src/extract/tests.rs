//! The extractors against brute force, on small random graphs with cycles.

use super::*;

/// Each goal's first tile needs only later goals, as the input program's does. The rest need any.
fn random_tiling(rng: &mut Rng, most_goals: u32) -> Tiling {
    let goals = rng.u32(2..=most_goals);
    let mut tiles = |goal: u32| {
        let count = rng.u32(1..=3);
        let tile = |index: u32| {
            let choices = if index == 0 { goal + 1..goals } else { 0..goals };
            let count = if choices.is_empty() { 0 } else { rng.u32(1..=3) - rng.u32(..8) / 7 };
            let needs: Vec<u32> = (0..count).map(|_| rng.u32(choices.clone())).collect();
            ([0, 1, 2, 2, 3, 5, 9][rng.u32(..7) as usize], needs)
        };
        (0..count).map(tile).collect()
    };
    let tiles: Vec<Vec<_>> = (0..goals).map(&mut tiles).collect();
    let roots = (0..rng.u32(1..=3)).map(|_| rng.u32(..goals.div_ceil(2))).collect();
    tiling_of(tiles, roots)
}

fn tiling_of(goals: Vec<Vec<(u32, Vec<u32>)>>, roots: Vec<u32>) -> Tiling {
    let typed = |goals: Vec<u32>| goals.into_iter().map(Goal::from_raw).collect::<Vec<_>>();
    let mut tiling = Tiling { roots: typed(roots), ..Tiling::default() };
    for tiles in goals {
        tiles.into_iter().for_each(|(cost, needs)| tiling.push_tile(cost, &typed(needs), None));
        tiling.close_goal(None);
    }
    tiling
}

/// `None` unless the selection is a solution.
fn cost(tiling: &Tiling, selection: &Selection) -> Option<u32> {
    Some(tiling.order(selection)?.iter().map(|&goal| tiling.cost(selection[goal])).sum())
}

/// The least cost of all selections, and whether some were cyclic.
fn brute_force(tiling: &Tiling) -> (Option<u32>, bool) {
    let (mut selection, mut costs) = (tiling.original(), Vec::new());
    loop {
        costs.push(cost(tiling, &selection));
        let Some(digit) =
            selection.iter().zip(&tiling.goals).position(|(&tile, all)| tile + 1 < all.end)
        else {
            return (costs.iter().flatten().copied().min(), costs.contains(&None));
        };
        selection.raw[..digit].copy_from_slice(&tiling.original().raw[..digit]);
        selection[digit] += 1;
    }
}

#[test]
fn the_exact_extractor_agrees_with_brute_force() {
    const GRAPHS: u64 = 3000;
    let (mut cyclic, mut improved) = (0, 0);
    for seed in 0..GRAPHS {
        let tiling = random_tiling(&mut Rng::with_seed(seed), 13);
        let (least, has_cycles) = brute_force(&tiling);
        let optimum = exact::improve(&tiling, tiling.original(), u64::MAX);
        assert!(optimum.proved, "seed {seed}");
        assert_eq!(cost(&tiling, &optimum.selection), least, "seed {seed}");
        cyclic += u64::from(has_cycles);
        improved += u64::from(least < cost(&tiling, &tiling.original()));
    }
    assert!(cyclic > GRAPHS / 2 && improved > GRAPHS / 3, "{cyclic} cyclic, {improved} improved");
}

#[test]
fn a_spent_budget_claims_no_proof_and_loses_nothing() {
    let mut unproved = 0;
    for seed in 0..300 {
        let tiling = random_tiling(&mut Rng::with_seed(seed), 60);
        let [hurried, full] =
            [seed * 4, u64::MAX].map(|budget| exact::improve(&tiling, tiling.original(), budget));
        let [input, found, least] = [&tiling.original(), &hurried.selection, &full.selection]
            .map(|selection| cost(&tiling, selection).unwrap());
        assert!(least <= found && found <= input, "seed {seed}");
        assert!(!hurried.proved || found == least, "seed {seed}");
        unproved += u32::from(found > least);
    }
    assert!(unproved > 10, "{unproved}");
}

#[test]
fn every_extractor_gives_a_solution_and_none_beats_the_optimum() {
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let tiling = random_tiling(rng, 60);
        let least = cost(&tiling, &exact::improve(&tiling, tiling.original(), u64::MAX).selection);
        for extractor in Extractor::ALL {
            let found = cost(&tiling, &extractor.run(&tiling, 8, rng));
            assert!(found.is_some() && found >= least, "{extractor}, seed {seed}");
        }
    }
}

#[test]
fn each_extractor_sees_more_sharing_than_the_one_before() {
    // Goal 0 can use goal 2 twice. Goal 1 can use it too, which pays only as goal 0 does.
    let goals = vec![
        vec![(8, vec![]), (1, vec![2, 2])],
        vec![(3, vec![]), (1, vec![2])],
        vec![(5, vec![])],
    ];
    let tiling = tiling_of(goals, vec![0, 1]);
    let costs = [Extractor::Tree, Extractor::Greedy, Extractor::Exact]
        .map(|extractor| cost(&tiling, &extractor.run(&tiling, 8, &mut Rng::with_seed(0))));
    assert_eq!(costs, [Some(11), Some(9), Some(7)]);
}

#[test]
fn a_chain_whose_tree_overflows_is_extracted() {
    const LENGTH: u32 = 5000;
    let link = |goal: u32| vec![(1, vec![goal + 1; 2]), (0, vec![goal.saturating_sub(1)])];
    let tiling = tiling_of((0..LENGTH).map(link).chain([vec![(0, vec![])]]).collect(), vec![0]);
    for extractor in Extractor::ALL {
        assert_eq!(cost(&tiling, &extractor.run(&tiling, 1, &mut Rng::with_seed(0))), Some(LENGTH));
    }
}
