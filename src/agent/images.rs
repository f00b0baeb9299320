//! The images that a prompt names by their paths.

use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use url::Url;

use crate::config::expand_home;
use crate::session::Image;

const MAX_IMAGES: usize = 8;
/// The model APIs refuse larger ones.
const MAX_BYTES: u64 = 5 << 20;
/// No model takes the last five, and whoever drops one is told so.
const EXTENSIONS: [&str; 10] =
    ["png", "jpg", "jpeg", "gif", "webp", "heic", "avif", "bmp", "tif", "tiff"];
const MAX_PATH: usize = 1024;
/// A path is looked for across this many spaces, quotes and brackets.
const MAX_BREAKS: usize = 24;

fn media_type(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', ..] => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    }
}

/// Where each name with an image's extension ends.
fn name_ends(line: &str) -> impl Iterator<Item = usize> {
    line.match_indices('.').filter_map(|(dot, _)| {
        let mut words = line[dot + 1..].split(|c: char| !c.is_ascii_alphanumeric());
        let extension = words.next()?;
        let is_known = EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known));
        is_known.then_some(dot + 1 + extension.len())
    })
}

/// The ends of `text` that could be one path, longest first. A terminal may not escape spaces.
fn tails(text: &str) -> impl Iterator<Item = &str> {
    let text = &text[text.ceil_char_boundary(text.len().saturating_sub(MAX_PATH))..];
    let breaks = text.rmatch_indices(|c| " \t'\"`@([<=：".contains(c)).take(MAX_BREAKS);
    let mut starts: Vec<usize> = breaks.map(|(at, mark)| at + mark.len()).collect();
    starts.push(0);
    starts.into_iter().rev().map(|start| &text[start..])
}

/// A path as typed, and as it would be if a terminal had escaped it for a shell or as an address.
fn readings(written: &str) -> impl Iterator<Item = String> {
    let unquoted = ["", "'", "\""].into_iter().filter_map(move |quote| {
        let words = shlex::split(&format!("{quote}{written}{quote}"))?;
        <[String; 1]>::try_from(words).ok().map(|[word]| word)
    });
    let address = written.starts_with("file:").then(|| {
        let path = Url::parse(written).ok()?.to_file_path().ok()?;
        path.into_os_string().into_string().ok()
    });
    [written.to_owned()].into_iter().chain(unquoted).chain(address.flatten())
}

/// Whether a path is written in full, as that of a dropped file is.
fn is_full_path(written: &str) -> bool {
    ["/", "~/", "file:"].iter().any(|start| written.starts_with(start))
        || written.get(1..3) == Some(":\\")
}

/// Each image, or why a file that is there was left out. All agents share the calling thread,
/// so the files are read and encoded on another.
pub async fn load(prompt: &str, folder: &Path) -> Vec<Result<Image, String>> {
    let (prompt, folder) = (prompt.to_owned(), folder.to_owned());
    tokio::task::spawn_blocking(move || named_in(&prompt, &folder)).await.unwrap_or_default()
}

fn named_in(prompt: &str, folder: &Path) -> Vec<Result<Image, String>> {
    let (mut names, mut missing) = (Vec::new(), Vec::new());
    let mentions = prompt.lines().flat_map(|line| name_ends(line).map(|end| &line[..end]));
    for text in mentions.take(64 * MAX_IMAGES) {
        let is_file = |name: &String| folder.join(expand_home(name)).is_file();
        let (list, name) = match tails(text).flat_map(readings).find(is_file) {
            Some(name) => (&mut names, Some(name)),
            None => {
                let is_web = text.rsplit(' ').next().is_some_and(|word| word.contains("http"));
                let dropped = tails(text).filter(|tail| !is_web && is_full_path(tail)).last();
                (&mut missing, dropped.map(str::to_owned))
            }
        };
        list.extend(name.filter(|name| !list.contains(name)));
    }
    let missing = missing.into_iter().take(MAX_IMAGES);
    let missing =
        missing.map(|name| Err(format!("{name} was not attached: this machine has no such file")));
    let load = |(index, name): (usize, String)| {
        let path = folder.join(expand_home(&name));
        let left_out = |why: &str| format!("{name} was not attached: {why}");
        if index >= MAX_IMAGES || path.metadata().is_ok_and(|file| file.len() > MAX_BYTES) {
            return Err(left_out("a prompt takes 8 images of up to 5 MiB each"));
        }
        let bytes = std::fs::read(&path).map_err(|error| left_out(&error.to_string()))?;
        let media_type =
            media_type(&bytes).ok_or_else(|| left_out("it is no PNG, JPEG, GIF or WebP"))?;
        Ok(Image { name, media_type, base64: STANDARD.encode(bytes) })
    };
    names.into_iter().enumerate().map(load).chain(missing).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dropped_image_is_attached_however_it_was_escaped_or_the_cause_is_told() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().display();
        let path = format!("{root}/Bob's shot (1) at 9\u{202f}AM & co.png");
        std::fs::write(&path, b"\x89PNG").unwrap();
        let found = |prompt: &str| -> Vec<_> {
            let found = named_in(prompt, Path::new("/")).into_iter();
            found.map(|found| found.map(|image| image.name)).collect()
        };
        for dropped in [
            path.clone(),
            format!("{root}/Bob\\'s\\ shot\\ \\(1\\)\\ at\\ 9\u{202f}AM\\ \\&\\ co.png"),
            format!("'{}'", path.replace('\'', r"'\''")),
            format!("\"{path}\""),
            Url::from_file_path(&path).unwrap().into(),
        ] {
            assert_eq!(
                found(&format!("what's in {dropped} here?")),
                [Ok(path.clone())],
                "{dropped}"
            );
        }
        for elsewhere in [&format!("{root}/gone\\ now.png"), r"C:\Users\me\a.png"] {
            let cause = format!("{elsewhere} was not attached: this machine has no such file");
            assert_eq!(found(&format!("see {elsewhere}")), [Err(cause)]);
        }
        assert_eq!(found("make logo.png in /srv like https://example.invalid/a.png"), []);
    }

    #[test]
    fn paths_are_found_as_typed_mentioned_and_dropped() {
        let folder = tempfile::tempdir().unwrap();
        for name in ["a.png", "my shot.PNG"] {
            std::fs::write(folder.path().join(name), b"\x89PNG").unwrap();
        }
        std::fs::write(folder.path().join("fake.gif"), "text").unwrap();
        let names = |prompt| -> Vec<_> {
            named_in(prompt, folder.path())
                .into_iter()
                .map(|found| found.map(|image| image.name))
                .collect()
        };
        assert_eq!(names("What's in @a.png? And a.png, or missing.png"), [Ok("a.png".into())]);
        assert_eq!(names("it's 'my shot.PNG'"), [Ok("my shot.PNG".into())]);
        assert_eq!(names("see my\\ shot.PNG"), [Ok("my shot.PNG".into())]);
        assert_eq!(
            names("fake.gif"),
            [Err("fake.gif was not attached: it is no PNG, JPEG, GIF or WebP".into())]
        );
    }
}
