//! One session with its outbox, driven through random orders of all that can happen to it.

mod world;

use std::cell::RefCell;
use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::TestRunner;

use self::world::{AgentMove, Move, UserMove, World};
use crate::testing::seeded;

fn user_move() -> impl Strategy<Value = UserMove> {
    use UserMove::*;
    let flag = any::<bool>;
    prop_oneof![
        10 => (flag(), flag()).prop_map(|(steer, wake)| Send { steer, wake }),
        10 => (any::<usize>(), flag(), 0..2u32)
            .prop_map(|(which, accepts, revision)| Answer { which, accepts, revision }),
        3 => select(vec!["ask", "edits", "plan"]).prop_map(SetMode),
        2 => flag().prop_map(|close| Stop { close }),
        4 => flag().prop_map(|afresh| Resume { afresh }),
        2 => select(vec![None, Some(1), Some(1_000_000)]).prop_map(SetBudget),
        12 => select(vec![Interrupt, Switch, Wait, Unqueue, Diff, Undo, Merge, Check, AddRule, Leave]),
        2 => (0..3u32, any::<bool>()).prop_map(|(back, keeps_files)| Rewind { back, keeps_files }),
        1 => Just(RunCommand),
        1 => Just(Remove),
        4 => select(vec![HandOver, Hide, OpenInTerminal, OpenInTerminal, StopWatching]),
    ]
}

fn agent_move() -> impl Strategy<Value = AgentMove> {
    use AgentMove::*;
    prop_oneof![
        30 => Just(Proceed),
        10 => any::<bool>().prop_map(|is_edit| Ask { is_edit }),
        4 => any::<bool>().prop_map(|takes| AnswerSetting { takes }),
        12 => select(vec![Withdraw, BeginTurn, FailTurn, Spend, ClaimEdits, RunUnasked, NeedRestart]),
        3 => select(vec![LoseConnection, Break, Exit]),
    ]
}

/// Each move is followed by a flush or not, and a commit fails or not.
fn moves() -> impl Strategy<Value = Vec<(Move, Option<bool>)>> {
    let one = prop_oneof![
        8 => user_move().prop_map(Move::User),
        12 => agent_move().prop_map(Move::Agent),
        12 => (any::<usize>(), any::<u8>()).prop_map(|(which, luck)| Move::FinishJob { which, luck }),
        1 => select(vec![1, 3600]).prop_map(Move::PassSeconds),
    ];
    let flush = prop::option::weighted(0.85, prop::bool::weighted(0.92));
    prop::collection::vec((one, flush), 0..160)
}

#[test]
fn each_request_gets_one_answer_each_caller_one_reply_and_no_state_is_impossible() {
    let reached = RefCell::new(BTreeSet::new());
    let outcome = TestRunner::new(seeded(400)).run(&(0..3u8, moves()), |(folder, moves)| {
        let mut world = World::new(folder);
        for (one, flush) in &moves {
            world.make(one);
            if let Some(succeeds) = flush {
                world.flush(*succeeds);
            }
        }
        reached.borrow_mut().extend(world.wind_up());
        Ok(())
    });
    outcome.unwrap();
    let expected = [
        "Run::Stopped",
        "Run::Failed",
        "Run::Preparing",
        "Run::Launching",
        "Run::Starting",
        "Run::Ready",
        "Run::Reconnecting",
        "Run::Parked",
        "Run::Ending",
        "Run::Removed",
        "Turn::Checkpointing",
        "Turn::Running",
        "Turn::Interrupting",
        "by CommandLine",
        "by EditsMode",
        "by Rule",
        "by Nobody",
        "by Terminal",
        "in a terminal",
        "Refusal::InTerminal",
        "Refusal::FileChanged",
        "Refusal::NotStored",
        "Refusal::HaltNotStored",
        "Refusal::EndedBeforeSet",
        "Refusal::OverBudget",
    ];
    let missed = Vec::from_iter(expected.iter().filter(|one| !reached.borrow().contains(**one)));
    assert!(missed.is_empty(), "the cases never reached {missed:?}");
}

#[test]
fn an_interrupt_on_a_full_disk_also_ends_the_prompt_that_was_held_back() {
    let mut world = World::new(0);
    for one in [Move::Agent(AgentMove::Proceed), Move::Agent(AgentMove::Proceed)] {
        world.make(&one);
        world.flush(true);
    }
    for one in [UserMove::Send { steer: false, wake: false }, UserMove::Interrupt] {
        world.make(&Move::User(one));
        world.flush(false);
    }
    assert!(!world.agent_is_in_turn());
    world.flush(true);
    assert!(world.agent_is_in_turn() && world.agent_was_interrupted());
}
