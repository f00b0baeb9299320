//! Prose and held keys answer nothing, and lone keys do.

use super::*;

impl World {
    /// Three requests wait in the focused session, and the first has been read.
    fn asked() -> World {
        let mut world = World::new();
        world.take(&Step::Resize(60, 20));
        (0..3).for_each(|_| world.take(&Step::Arrive { session: SessionId(1), is_edit: false }));
        world.draw();
        world.take(&Step::Wait(1000));
        world
    }

    /// Presses a key, draws the frame that follows, and waits.
    fn press(&mut self, key: impl Into<KeyEvent>, then_wait: u64) {
        self.take(&Step::Key(key.into()));
        self.draw();
        self.take(&Step::Wait(then_wait));
        self.draw();
    }

    fn leave_composer(&mut self, then_wait: u64) {
        self.press(KeyCode::Char('i'), 1000);
        self.press(KeyCode::Esc, then_wait);
    }
}

/// Sentences whose first letters are, between them, most of the deck's commands.
fn prose() -> impl Strategy<Value = String> {
    const WORDS: &str = "you yes no Not add aargh read really do xargs X-ray quit stop Stop Run \
                         Undo Why I Also call make go just keep hey look llama oops 2nd 10x *all*";
    let word = prop::sample::select(WORDS.split_whitespace().collect::<Vec<_>>());
    prop::collection::vec(word, 2..4).prop_map(|words| words.join(" "))
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn prose_after_leaving_the_composer_commands_nothing_and_becomes_the_draft(
        text in prose(),
        pause in prop::sample::select(vec![0, 60, 400, 5000]),
        gaps in prop::collection::vec(20..490_u64, 30),
    ) {
        let mut world = World::asked();
        let mut keys = text.chars().map(KeyCode::Char).zip(gaps);
        if pause > 0 {
            world.leave_composer(pause);
        } else if let Some((first, gap)) = keys.next() {
            // With no pause, the terminal sends Esc and the letter as one key.
            world.press(KeyCode::Char('i'), 1000);
            world.press(KeyEvent::new(first, KeyModifiers::ALT), gap);
        }
        keys.for_each(|(key, gap)| world.press(key, gap));
        world.take(&Step::Wait(2000));
        prop_assert_eq!((world.commands, world.app.layers.len()), (0, 0));
        prop_assert_eq!(world.app.panes[&SessionId(1)].composer.editor.text(), text);
    }

    #[test]
    fn the_slowest_typist_answers_nothing(
        text in prose(),
        gaps in prop::collection::vec(400..890_u64, 30),
    ) {
        let mut world = World::asked();
        world.leave_composer(700);
        text.chars().zip(gaps).for_each(|(key, gap)| world.press(KeyCode::Char(key), gap));
        world.take(&Step::Wait(2000));
        prop_assert!(world.answered.is_empty());
    }

    #[test]
    fn a_key_that_is_held_down_answers_one_card(
        (letter, alt) in prop::sample::select(vec![('y', false), ('n', false), ('y', true)]),
        from_composer: bool,
        first_repeat in 200..1100_u64,
        rate in 20..110_u64,
    ) {
        let mut world = World::asked();
        if from_composer {
            world.leave_composer(1000);
        }
        let modifiers = if alt { KeyModifiers::ALT } else { KeyModifiers::NONE };
        let key = KeyEvent::new(KeyCode::Char(letter), modifiers);
        world.press(key, first_repeat);
        (0..12).for_each(|_| world.press(key, rate));
        world.take(&Step::Wait(2000));
        prop_assert_eq!(world.answered.len(), 1);
    }
}

#[test]
fn a_correction_is_a_draft_also_after_an_answer_or_with_no_composer_before() {
    let (esc, yes, no) = (KeyCode::Esc, KeyCode::Char('y'), KeyCode::Char('n'));
    for (keys, answers) in [(&[esc][..], 0), (&[yes, esc], 1), (&[no], 1), (&[esc, no], 1)] {
        for text in ["you are wrong", "now use yarn", "stop that"] {
            let mut world = World::asked();
            keys.iter().for_each(|key| world.press(*key, 2000));
            text.chars().for_each(|letter| world.press(KeyCode::Char(letter), 130));
            world.take(&Step::Wait(2000));
            assert_eq!(world.answered.len(), answers, "{keys:?} {text}");
            assert_eq!(world.app.panes[&SessionId(1)].composer.editor.text(), text, "{keys:?}");
        }
    }
}

#[test]
fn prose_after_an_escape_that_closed_a_screen_answers_nothing() {
    let mut world = World::asked();
    world.press(KeyCode::Char('?'), 1000);
    world.press(KeyCode::Esc, 1000);
    "you are wrong".chars().for_each(|letter| world.press(KeyCode::Char(letter), 130));
    world.take(&Step::Wait(2000));
    assert!(world.answered.is_empty());
}

#[test]
fn declines_at_any_steady_pace_take_one_key_each() {
    for pace in [400, 800, 1200, 1250, 3000] {
        let mut world = World::asked();
        for _ in 0..3 {
            world.press(KeyCode::Char('n'), 0);
            for _ in 0..pace / 50 {
                world.take(&Step::Wait(50));
                world.draw();
            }
        }
        world.take(&Step::Wait(2000));
        assert_eq!(world.answered.len(), 3, "{pace}");
    }
}

#[test]
fn prose_for_a_session_that_has_left_does_nothing_to_its_neighbour() {
    for text in ["you can run the tests", "it is fine", "so go on"] {
        let mut world = World::asked();
        world.take(&Step::Arrive { session: SessionId(3), is_edit: false });
        world.app.focus_on(SessionId(2));
        world.press(KeyCode::Char('i'), 1000);
        world.app.update(Update::Removed(SessionId(2)));
        world.draw();
        assert_eq!(world.app.focus, Some(SessionId(3)));
        world.take(&Step::Wait(3000));
        text.chars().for_each(|letter| world.press(KeyCode::Char(letter), 130));
        world.take(&Step::Wait(2000));
        assert_eq!((world.commands, world.app.layers.len()), (0, 0), "{text}");
        world.take(&Step::Wait(1000));
        "inext".chars().for_each(|letter| world.press(KeyCode::Char(letter), 130));
        assert_eq!(world.app.panes[&SessionId(3)].composer.editor.text(), "next", "{text}");
    }
}

#[test]
fn after_the_composer_only_the_first_lone_key_waits_and_each_key_answers() {
    let mut world = World::asked();
    world.leave_composer(100);
    world.press(KeyCode::Char('y'), 800);
    assert_eq!(world.allowed, 0);
    world.take(&Step::Wait(100));
    assert_eq!(world.allowed, 1);
    world.draw();
    world.take(&Step::Wait(400));
    world.press(KeyCode::Char('y'), 400);
    world.press(KeyCode::Char('y'), 130);
    assert_eq!(world.allowed, 3);
}

#[test]
fn a_held_back_key_does_not_answer_the_card_of_a_pane_that_got_the_focus_meanwhile() {
    let mut world = World::asked();
    world.take(&Step::Resize(160, 45));
    world.take(&Step::Arrive { session: SessionId(2), is_edit: false });
    world.leave_composer(1000);
    world.press(KeyCode::Char('y'), 100);
    world.app.focus_on(SessionId(2));
    world.take(&Step::Wait(2000));
    assert!(world.answered.is_empty());
}

#[test]
fn a_held_back_answer_can_be_taken_back() {
    let control = |letter| KeyEvent::new(KeyCode::Char(letter), KeyModifiers::CONTROL);
    for key in [KeyCode::Esc.into(), KeyCode::Backspace.into(), KeyCode::Enter.into(), control('u')]
    {
        let mut world = World::asked();
        world.leave_composer(100);
        world.press(KeyCode::Char('y'), 300);
        world.press(key, 2000);
        assert_eq!(world.commands, 0, "{key:?}");
    }
}

#[test]
fn only_two_escapes_in_a_row_interrupt() {
    let mut world = World::asked();
    world.leave_composer(1500);
    for key in [KeyCode::Esc, KeyCode::Down, KeyCode::Char(':'), KeyCode::Esc, KeyCode::Esc] {
        world.press(key, 200);
    }
    assert_eq!(world.commands, 0);
    world.press(KeyCode::Esc, 200);
    assert_eq!(world.commands, 1);
}
