use std::fs;

use serde_json::json;
use tempfile::TempDir;

use super::*;
use crate::session::{
    Body, Change, Item, LoggedEvent, Occurrence, Part, Position, Prose, SessionId, segment::Segment,
};

fn fresh() -> (TempDir, Journal) {
    let folder = TempDir::new().unwrap();
    let journal = Journal::open(&folder.path().join("journal.db")).unwrap();
    journal.commit(&[session(1), session(2)]).unwrap();
    (folder, journal)
}

/// Closes it, so that all of it is in the one file.
fn closed(journal: Journal) -> PathBuf {
    journal.path.clone()
}

fn session(id: u32) -> Write {
    let id = SessionId(id);
    Write::Session { id, name: format!("s{id}"), open: true, record: id.to_string() }
}

fn head(session: u32, item: u32, segments: u32, cut: u32) -> Write {
    let session = SessionId(session);
    let (body, at) = (Body::Prose(Prose::Message), jiff::Timestamp::UNIX_EPOCH);
    let part = Part::Head(Box::new(Item { body, at, by: None, segments, cut }));
    Write::Part { session, change: Change { at: Position::head(item), part } }
}

fn text(session: u32, item: u32, part: u32, text: &str) -> Write {
    let session = SessionId(session);
    let segment = Segment { text: text.into(), carry: Default::default() };
    Write::Part {
        session,
        change: Change { at: Position { item, part }, part: Part::Text(segment) },
    }
}

fn index(journal: &Journal) {
    while journal.index_some().unwrap() {}
}

/// Returns how many steps it took.
fn remove(journal: &Journal, session: u32) -> usize {
    journal.remove(SessionId(session)).unwrap();
    std::iter::repeat_with(|| journal.free_some().unwrap()).take_while(|more| *more).count()
}

fn found(journal: &Journal, query: &str) -> Vec<String> {
    journal.search(query, false).unwrap().into_iter().map(|hit| hit.excerpt).collect()
}

fn refusal(opened: Result<Journal, Error>) -> String {
    opened.err().unwrap().to_string()
}

#[test]
fn a_migration_runs_once_and_keeps_the_data() {
    let (_folder, journal) = fresh();
    let path = closed(journal);
    let steps = [MIGRATIONS, &["ALTER TABLE sessions ADD COLUMN colour TEXT"]].concat();
    for _ in 0..2 {
        let journal = Journal::open_with(&path, &steps).unwrap();
        assert_eq!(journal.sessions::<u32>(false).unwrap(), [1, 2]);
        journal.db.prepare("SELECT colour FROM sessions").unwrap();
    }
    let bytes = fs::read(&path).unwrap();
    assert!(refusal(Journal::open(&path)).contains("Upgrade watchdeck"));
    assert!(fs::read(&path).unwrap() == bytes);
}

#[test]
fn a_migration_that_fails_leaves_the_old_format() {
    let (_folder, journal) = fresh();
    let path = closed(journal);
    let steps = [MIGRATIONS, &["DELETE FROM sessions", "NONSENSE"]].concat();
    refusal(Journal::open_with(&path, &steps));
    assert_eq!(Journal::open(&path).unwrap().sessions::<u32>(false).unwrap(), [1, 2]);
}

#[test]
fn a_damaged_record_of_format_1_costs_only_its_own_session() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("journal.db");
    let old = Journal::open_with(&path, &MIGRATIONS[..1]).unwrap();
    let rows =
        r#"INSERT INTO sessions VALUES (1, 'a', 0, '{"que'), (2, 'b', 0, '{"queue": ["x"]}')"#;
    old.db.execute_batch(rows).unwrap();
    let journal = Journal::open(&closed(old)).unwrap();
    let queue = journal.list::<serde_json::Value>(SessionId(2), List::QueuedPrompts).unwrap();
    assert_eq!(queue, [(0, json!({"text": "x"}))]);
    let damaged = journal.session::<serde_json::Value>(SessionId(1)).unwrap_err();
    assert!(damaged.to_string().contains("damaged"));
}

#[test]
fn another_programs_database_is_left_alone() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("journal.db");
    Connection::open(&path).unwrap().execute_batch("CREATE TABLE recipes (name)").unwrap();
    let bytes = fs::read(&path).unwrap();
    assert!(refusal(Journal::open(&path)).contains("not a watchdeck journal"));
    assert!(fs::read(&path).unwrap() == bytes);
}

#[test]
fn a_commit_that_finds_no_room_stores_nothing_and_can_be_tried_again() {
    let (_folder, journal) = fresh();
    let writes = [session(3), text(3, 0, 1, &"x".repeat(1 << 20))];
    journal.db.pragma_update(None, "max_page_count", 100).unwrap();
    assert!(journal.commit(&writes).unwrap_err().to_string().contains("disk is full"));
    assert_eq!(journal.session::<u32>(SessionId(3)).unwrap(), None);
    journal.db.pragma_update(None, "max_page_count", 10_000).unwrap();
    journal.commit(&writes).unwrap();
    assert_eq!(journal.session(SessionId(3)).unwrap(), Some(3));
}

#[test]
fn pages_are_bounded_and_together_give_every_part() {
    let (_folder, journal) = fresh();
    let mut writes = vec![head(1, 0, 500, 0), head(2, 0, 0, 0)];
    writes.extend((1..=500).map(|part| text(1, 0, part, "words")));
    journal.commit(&writes).unwrap();
    let (mut parts, mut from) = (Vec::new(), Position::default());
    while let page @ [.., last] = &journal.parts_from(SessionId(1), from).unwrap()[..] {
        assert!(page.len() < 100);
        parts.extend(page.iter().map(|change| change.at.part));
        from = last.at.successor();
    }
    assert_eq!(parts, Vec::from_iter(0..=500));
    let tail = journal.parts_around(SessionId(1), Position::END).unwrap();
    assert_eq!((tail[0].at.part, tail[tail.len() - 1].at.part), (0, 500));
    assert!(tail.len() < 100);
}

#[test]
fn a_head_drops_the_segments_that_its_item_no_longer_has() {
    let (_folder, journal) = fresh();
    let mut writes = Vec::from_iter((1..=50).map(|part| text(1, 0, part, "words")));
    writes.push(head(1, 0, 45, 10));
    journal.commit(&writes).unwrap();
    let page = journal.parts_from(SessionId(1), Position::default()).unwrap();
    let parts = Vec::from_iter(page.iter().map(|change| change.at.part));
    assert_eq!(parts, Vec::from_iter((0..=Item::KEPT).chain(Item::KEPT + 11..=45)));
}

#[test]
fn search_finds_the_same_before_and_after_indexing() {
    let (_folder, journal) = fresh();
    let line = "Call get_or_create() on the SessionCache, café 日本語";
    journal.commit(&[text(1, 0, 1, line), text(2, 0, 1, "other")]).unwrap();
    let queries =
        ["session CALL", "get_or_create()", "or_cr", "cache", "ll", "CAFÉ", "日本語", "()"];
    for _ in 0..2 {
        for query in queries {
            assert_eq!(found(&journal, query).len(), 1, "{query}");
        }
        for query in ["call other", "\"", "NOT other", "a*b", " "] {
            assert_eq!(found(&journal, query), [""; 0], "{query}");
        }
        index(&journal);
    }
}

#[test]
fn search_follows_a_segment_that_changes() {
    let (_folder, journal) = fresh();
    journal.commit(&[text(1, 0, 1, "early")]).unwrap();
    index(&journal);
    journal.commit(&[text(1, 0, 1, "later")]).unwrap();
    for _ in 0..2 {
        assert_eq!([found(&journal, "early").len(), found(&journal, "later").len()], [0, 1]);
        index(&journal);
    }
}

#[test]
fn a_removed_session_is_gone_from_the_file_and_its_numbers_are_not_reused() {
    let (_folder, journal) = fresh();
    let event = |session| {
        let (at, occurrence) = (jiff::Timestamp::UNIX_EPOCH, Occurrence::Undo { turn: 1 });
        let event = LoggedEvent { at, session: format!("{session}"), outside: false, occurrence };
        Write::Event { session: SessionId(session), event }
    };
    let long = "zanzibar ".repeat(2000);
    journal.commit(&[text(1, 0, 1, "kept"), text(2, 0, 1, &long), event(1), event(2)]).unwrap();
    index(&journal);
    remove(&journal, 2);
    journal.commit(&[event(1)]).unwrap();
    let kept = |seq| json!({"seq": seq, "at": "1970-01-01T00:00:00Z", "session": "1", "type": "undo", "turn": 1});
    assert_eq!(journal.events_after(0, false).unwrap(), [kept(1), kept(3)]);
    assert_eq!([found(&journal, "kept").len(), found(&journal, "zanzibar").len()], [1, 0]);
    let bytes = fs::read(closed(journal)).unwrap();
    assert!(!String::from_utf8_lossy(&bytes).contains("zanzibar"));
}

/// Two sessions whose parts alternate, as those of agents that stream together do.
fn fill(journal: &Journal) {
    let mut seed = 1_u64;
    let mut word = || {
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        format!("{:x} ", seed >> 32)
    };
    for item in 0..600 {
        let long: String = (0..400).map(|_| word()).collect();
        journal.commit(&[text(1, item, 1, "kept words"), text(2, item, 1, &long)]).unwrap();
    }
    index(journal);
}

fn bytes_on_disk(journal: &Journal) -> u64 {
    journal.files().iter().map(|file| file.metadata().unwrap().len()).sum()
}

#[track_caller]
fn check_only_the_small_session_is_left(journal: &Journal) {
    assert!(bytes_on_disk(journal) < 400_000, "{} bytes", bytes_on_disk(journal));
    assert_eq!(journal.transcript_sizes().unwrap(), [(SessionId(1), 600 * 12)]);
    assert_eq!(found(journal, "kept").len(), 200);
    let verdict: String =
        journal.db.query_row("PRAGMA integrity_check", [], |row| row.get(0)).unwrap();
    assert_eq!(verdict, "ok");
    assert!(!journal.has_removals().unwrap());
}

#[test]
fn a_removal_shrinks_the_file_in_steps_and_the_next_hub_finishes_it() {
    let (_folder, journal) = fresh();
    fill(&journal);
    assert!(bytes_on_disk(&journal) > 3_000_000);
    journal.remove(SessionId(2)).unwrap();
    assert!(journal.free_some().unwrap());
    let journal = Journal::open(&closed(journal)).unwrap();
    assert!(journal.has_removals().unwrap());
    assert_eq!(journal.sessions::<u32>(false).unwrap(), [1]);
    assert!(remove(&journal, 2) > 5);
    check_only_the_small_session_is_left(&journal);
}

#[test]
fn a_file_of_format_1_shrinks_too() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("journal.db");
    let marks = format!("PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = 1;");
    Connection::open(&path).unwrap().execute_batch(&[MIGRATIONS[0], &marks].concat()).unwrap();
    let journal = Journal::open(&path).unwrap();
    journal.commit(&[session(1), session(2)]).unwrap();
    fill(&journal);
    remove(&journal, 2);
    check_only_the_small_session_is_left(&journal);
}
