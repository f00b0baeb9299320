//! What only the real Claude can show: the raw messages that tell of sub-agents and of `/clear`.

use serde_json::json;

use super::session::Rig;

real! {
    fn a_budget_stops_a_sub_agent_and_a_resume_follows_a_clear() {
        let home = Rig::with("claude");
        home.config("[[rules]]\naction = 'allow'\ncommand = 'touch'");
        let steps: String = (0..30).map(|step| format!("run touch f{step}\n")).collect();
        let task = json!({"description": "survey", "subagent_type": "general-purpose", "prompt": steps});
        let prompt = format!("call Agent {task}\nsay OLD");
        let session = home.start("claude", &["--budget", "6k tokens", "-p", &prompt]);
        assert_eq!(home.wait(&session.id), "idle");
        assert!(home.has("f0") && !home.has("f10"), "{}", session.show());
        assert_eq!(home.json(&["cost", "--by", "sub-agent"])[1]["sub_agent"], "survey");

        session.ok("budget", &["1m tokens"]);
        session.unasked("/clear");
        session.unasked("say FRESH");
        session.ok("stop", &[]);
        session.ok("resume", &[]);
        session.unasked("say resumed");
        let history = home.last_model_request()["messages"].to_string();
        assert!(history.contains("say FRESH") && !history.contains("say OLD"), "{history}");
    }
}
