//! The command line prints for a release's data folder what that release printed.

use serde_json::{Value, json};

use super::{RECORDED_ROOT, Release, assert_caught, json_lines, recover, with_each_home};
use crate::support::Home;

/// Every old field has its old value, and a list has the same elements. Objects may gain fields.
fn compare_json(at: &str, old: &Value, new: &Value, faults: &mut Vec<String>) {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            for (field, old) in old {
                match new.get(field) {
                    Some(new) => compare_json(&format!("{at}.{field}"), old, new, faults),
                    None => faults.push(format!("{at}.{field} has gone")),
                }
            }
        }
        (Value::Array(old), Value::Array(new)) => {
            if old.len() != new.len() {
                faults.push(format!("{at} had {} elements, and has {}", old.len(), new.len()));
            }
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                compare_json(&format!("{at}[{index}]"), old, new, faults);
            }
        }
        // These two depend on when the hub recovers from the crash.
        (_, Value::String(new)) if old == "<time>" && new.parse::<jiff::Timestamp>().is_ok() => {}
        (_, Value::Number(_)) if old == "<number>" => {}
        _ if old == new => {}
        _ => faults.push(format!("{at} was {old}, and is {new}")),
    }
}

/// A table without its padding, which depends on the home's path, and without times, which gain
/// a date once they are not today's. The JSON has them exactly.
fn cells(table: &str) -> Vec<String> {
    fn without_time(cell: &str) -> &str {
        match cell.split(' ').collect::<Vec<_>>()[..] {
            [_, _, time] | [time] if matches!(time.as_bytes(), [_, _, b':', _, _]) => "TIME",
            _ => cell,
        }
    }
    let row = |line: &str| {
        let cells = line.split("  ").map(str::trim).filter(|cell| !cell.is_empty());
        cells.map(without_time).collect::<Vec<_>>().join(" | ")
    };
    table.lines().map(row).collect()
}

/// CSV may have gained `tokens_unverified` as its last column.
fn without_new_column(old: &str, new: &str) -> String {
    let has_it = |csv: &str| csv.lines().next().unwrap_or_default().contains(",tokens_unverified");
    if has_it(old) || !has_it(new) {
        return new.to_owned();
    }
    let rows = new.split('\n').map(|row| row.rsplit_once(',').map_or(row, |(kept, _)| kept));
    rows.collect::<Vec<_>>().join("\n")
}

/// How a command's output departs from its line in `printed.jsonl`.
fn compare(command: &str, recorded: &Value, output: &str) -> Vec<String> {
    let lines = |text: &str| json!(text.split('\n').collect::<Vec<_>>());
    let (form, old) = recorded.as_object().unwrap().iter().find(|(key, _)| *key != "args").unwrap();
    let (old, new) = match form.as_str() {
        "json" => (old.clone(), serde_json::from_str(output).unwrap()),
        "lines" => (old.clone(), json_lines(output)),
        "text" if command.ends_with("--csv") => {
            let old = old.as_str().unwrap();
            (lines(old), lines(&without_new_column(old, output)))
        }
        "text" => (lines(old.as_str().unwrap()), lines(output)),
        "table" => (json!(cells(old.as_str().unwrap())), json!(cells(output))),
        other => panic!("{command} is recorded as {other}"),
    };
    let mut faults = Vec::new();
    compare_json(&format!("`{command}` "), &old, &new, &mut faults);
    // One line more or less shifts all the rest.
    faults.truncate(5);
    faults
}

fn print_all(release: &Release, home: &Home) -> Vec<String> {
    let printed = release.read("printed.jsonl").replace(RECORDED_ROOT, home.root.to_str().unwrap());
    let printed = json_lines(&printed);
    assert_ne!(printed, json!([]));
    let mut faults = Vec::new();
    for recorded in printed.as_array().unwrap() {
        let args = recorded["args"].as_array().unwrap();
        let args: Vec<&str> = args.iter().map(|arg| arg.as_str().unwrap()).collect();
        let (command, output) = (args.join(" "), home.run(&args));
        if output.status.success() {
            faults.extend(compare(&command, recorded, str::from_utf8(&output.stdout).unwrap()));
        } else {
            faults.push(format!("`{command}` failed: {}", String::from_utf8_lossy(&output.stderr)));
        }
    }
    faults
}

#[test]
fn an_old_data_folder_reads_as_it_did() {
    with_each_home("an_old_data_folder_reads_as_it_did", |release, home| {
        recover(home);
        release.assert_kept(&print_all(release, home));
        // The second hub has only what the first one's migration and recovery have stored.
        home.ok(&["hub", "stop"]);
        release.assert_kept(&print_all(release, home));
    });
}

#[test]
fn changed_output_is_caught_and_a_new_field_is_not() {
    let recorded = json!({"json": [{"id": "1", "cost": {"usd": 0.5}, "at": "<time>"}]});
    let check = |output: &str| compare("ls", &recorded, output);
    let kept = r#"[{"id": "1", "cost": {"usd": 0.5}, "at": "2027-01-01T00:00:00Z", "new": 1}]"#;
    assert_eq!(check(kept), [""; 0]);
    assert_caught(&check(&kept.replace("0.5", "0.25")), "cost.usd was 0.5");
    assert_caught(&check(&kept.replace("\"1\"", "1")), "id was");
    assert_caught(&check(&kept.replace("usd", "dollars")), "cost.usd has gone");
    assert_caught(&check(&kept.replace("2027-01-01T", "")), "at was");
    assert_caught(&check("[]"), "had 1 elements");

    let table = json!({"table": "ID  WHEN   BY\n 1  13:24  you\n"});
    assert_eq!(compare("ls", &table, "ID  WHEN          BY\n 1  Dec 25 13:24  you\n"), [""; 0]);
    assert_caught(&compare("ls", &table, "ID  WHEN   BY\n 1  13:24  nobody\n"), "nobody");
    assert_caught(&compare("diff", &json!({"text": "-a\r\n"}), "-a\n"), "[0] was");
}
