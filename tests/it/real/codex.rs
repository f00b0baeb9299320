//! What only Codex has: its own commands, plans, questions and sub-agents.

use serde_json::json;

use super::session::{Rig, assert_has, counts, id, responses, text};

real! {
    fn compaction_and_review_are_turns_and_are_charged_once() {
        let home = Rig::with("codex");
        let session = home.start("codex", &[]);
        session.unasked("say before");
        session.unasked("/compact");
        assert_has(session.texts("notice").concat(), "compacted");
        assert_eq!(session.tokens(), responses(2));
        session.unasked("/review");
        assert_has(session.texts("notice").concat(), "Reviewing");
        session.unasked("say after");
        assert_eq!(session.texts("message"), ["before", "ok", "after"], "{}", session.story());
        assert_eq!(session.show()["turns"], 4);
        // Codex does not count a review.
        assert_eq!((session.tokens(), home.turn_requests().len()), (responses(3), 4));
        assert_eq!(session.show()["tokens"]["partial"], true);
    }

    fn a_review_runs_in_the_mode_that_was_set_before_it() {
        let home = Rig::with("codex");
        let session = home.start("codex", &["--mode", "danger-full-access"]);
        session.unasked("run touch free");
        session.set_mode("ask");
        session.unasked("/review run touch confined");
        assert_has(home.last_model_request(), "Read-only file system");
        assert!(home.has("free") && !home.has("confined"));
    }

    fn a_plan_is_one_item_that_changes() {
        let home = Rig::with("codex");
        let session = home.start("codex", &[]);
        let plan = |read: &str, fix: &str| {
            let steps = json!([{"step": "Read", "status": read}, {"step": "Fix", "status": fix}]);
            format!("call update_plan {}\n", json!({"plan": steps}))
        };
        session.unasked(&(plan("in_progress", "pending") + &plan("completed", "in_progress")));
        let steps = json!([{"text": "Read", "status": "done"}, {"text": "Fix", "status": "active"}]);
        let plans = session.items("plan");
        assert_eq!(Vec::from_iter(plans.iter().map(|plan| &plan["steps"])), [&steps]);
    }

    fn a_question_in_plan_mode_is_a_form() {
        let home = Rig::with("codex");
        let session = home.start("codex", &["--mode", "plan"]);
        let options = ["Red", "Blue"].map(|label| json!({"label": label, "description": "A hue"}));
        let question =
            json!({"id": "colour", "header": "Colour", "question": "Which?", "options": options});
        let questions = json!({"questions": [question]});
        let request = session.ask(&format!("call message_user.request_user_input {questions}"));
        assert_eq!(request["fields"][0]["choices"], json!(["Red", "Blue"]));
        home.ok(&["approve", id(&request), "--answer", "colour=Blue"]);
        session.finish("decline");
        let told = home.last_model_request()["input"].to_string().replace('\\', "");
        assert_has(told, r#""colour":{"answers":["Blue"]}"#);
    }

    fn a_sub_agent_asks_and_spends_under_its_own_name() {
        let home = Rig::with("codex");
        let session = home.start("codex", &[]);
        let task = json!({"task_name": "child", "message": "run touch c\nsay child done"});
        let wait = r#"call collaboration.wait_agent {"timeout_ms": 600000}"#;
        let prompt = format!("call collaboration.spawn_agent {task}\n{wait}\nsay parent done");
        session.accept(&prompt, &["command"]);
        assert!(home.has("c"));
        let messages = session.items("message");
        let said = messages.iter().map(|item| (item["sub_agent"].as_str(), text(&item["text"])));
        assert_eq!(Vec::from_iter(said), [(Some("child"), "child done"), (None, "parent done")]);
        assert_eq!(session.tokens(), responses(5));
        let shares = home.json(&["cost", "--by", "sub-agent"]);
        let child = shares.as_array().unwrap().iter().find(|share| share["sub_agent"] == "child");
        assert_eq!(child.map(|share| counts(&share["tokens"])), Some(responses(2)), "{shares}");
    }
}
