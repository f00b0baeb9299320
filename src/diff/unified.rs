//! Writing diffs in git's format.

use super::{CONTEXT, Content, FileDiff, Kind, Line, Sign};

/// One unified diff of all the files. `git apply` accepts it when they were checked, and are text.
pub fn unified(files: &[FileDiff]) -> String {
    let mut out = String::new();
    for file in files {
        if let Some(displaced) = &file.displaced {
            write_file(&mut out, displaced);
        }
        write_file(&mut out, file);
    }
    out
}

fn write_file(out: &mut String, file: &FileDiff) {
    let hunks = file.hunks(CONTEXT);
    let binary = matches!(file.content, Content::Binary | Content::TooLarge);
    let [old_mode, new_mode] = file.modes.map(git_mode);
    let destination = file.moved_to.as_ref().unwrap_or(&file.path);
    let fate = match file.kind {
        Kind::Add => format!("new file mode {new_mode}\n"),
        Kind::Delete => format!("deleted file mode {old_mode}\n"),
        Kind::Rename => {
            format!("rename from {}\nrename to {}\n", name("", &file.path), name("", destination))
        }
        _ if old_mode != new_mode => format!("old mode {old_mode}\nnew mode {new_mode}\n"),
        // git refuses a header with nothing under it.
        _ if hunks.is_empty() && !binary && file.cut == 0 => return,
        _ => String::new(),
    };
    let (old, new) = (name("a/", &file.path), name("b/", destination));
    out.push_str(&format!("diff --git {old} {new}\n{fate}"));

    let old = if file.kind == Kind::Add { "/dev/null" } else { &old };
    let new = if file.kind == Kind::Delete { "/dev/null" } else { &new };
    if binary && file.kind != Kind::Rename {
        out.push_str(&format!("Binary files {old} and {new} differ\n"));
    }
    if !hunks.is_empty() {
        let end = |name: &str| if name.contains(' ') { "\t\n" } else { "\n" };
        out.extend(["--- ", old, end(old), "+++ ", new, end(new)]);
    }
    for hunk in hunks {
        write_hunk(out, &file.lines[hunk]);
    }
    if file.cut > 0 {
        out.push_str(&format!("# {} more changed lines were not kept\n", file.cut));
    }
}

/// git knows only links, programs and other files.
fn git_mode(mode: Option<u32>) -> &'static str {
    match mode {
        Some(mode) if mode & 0o170_000 == 0o120_000 => "120000",
        Some(mode) if mode & 0o100 != 0 => "100755",
        _ => "100644",
    }
}

fn write_hunk(out: &mut String, lines: &[Line]) {
    let range = |first: usize, absent| match lines.iter().filter(|l| l.sign != absent).count() {
        0 => format!("{},0", first.saturating_sub(1)),
        1 => first.to_string(),
        count => format!("{first},{count}"),
    };
    let (old, new) = (range(lines[0].old, Sign::Added), range(lines[0].new, Sign::Removed));
    out.push_str(&format!("@@ -{old} +{new} @@\n"));
    for line in lines {
        out.push(match line.sign {
            Sign::Same => ' ',
            Sign::Removed => '-',
            Sign::Added => '+',
        });
        out.push_str(&line.text);
        if !line.text.ends_with('\n') {
            out.push_str("\n\\ No newline at end of file\n");
        }
    }
}

/// Quoted as git does. A path outside the folder takes no prefix, or it would look inside.
fn name(prefix: &str, path: &str) -> String {
    let name = if path.starts_with('/') { path.to_owned() } else { format!("{prefix}{path}") };
    if !name.contains(|c: char| c.is_control() || c == '"' || c == '\\') {
        return name;
    }
    let escape = |byte: u8| match byte {
        b'"' | b'\\' => format!("\\{}", char::from(byte)),
        b' '..=b'~' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", name.bytes().map(escape).collect::<String>())
}
