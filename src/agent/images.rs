//! The images that a prompt names by their paths.

use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::config::expand_home;
use crate::session::Image;

const MAX_IMAGES: usize = 8;
/// The model APIs refuse larger ones.
const MAX_BYTES: u64 = 5 << 20;
const EXTENSIONS: [&str; 5] = ["png", "jpg", "jpeg", "gif", "webp"];

fn media_type(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', ..] => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    }
}

/// Words as typed, and as a terminal writes a dropped file: quoted, or with its spaces escaped.
fn candidates(prompt: &str) -> impl Iterator<Item = String> {
    let quoted =
        ['\'', '"', '`'].into_iter().flat_map(|quote| prompt.split(quote)).map(str::to_owned);
    let joined = prompt.replace("\\ ", "\0");
    let words: Vec<String> =
        joined.split_whitespace().map(|word| word.replace('\0', " ")).collect();
    let bare = |word: String| {
        word.trim_start_matches(['@', '('])
            .trim_end_matches(['.', ',', ';', ':', '?', '!', ')'])
            .to_owned()
    };
    let has_extension = |word: &String| {
        word.rsplit_once('.')
            .is_some_and(|(_, end)| EXTENSIONS.iter().any(|known| end.eq_ignore_ascii_case(known)))
    };
    words.into_iter().chain(quoted).map(bare).filter(has_extension)
}

/// Each image, or why a file that is there was left out. All agents share the calling thread,
/// so the files are read and encoded on another.
pub async fn load(prompt: &str, folder: &Path) -> Vec<Result<Image, String>> {
    let (prompt, folder) = (prompt.to_owned(), folder.to_owned());
    tokio::task::spawn_blocking(move || named_in(&prompt, &folder)).await.unwrap_or_default()
}

fn named_in(prompt: &str, folder: &Path) -> Vec<Result<Image, String>> {
    let mut names: Vec<String> = Vec::new();
    for name in candidates(prompt).take(64 * MAX_IMAGES) {
        if !names.contains(&name) && folder.join(expand_home(&name)).is_file() {
            names.push(name);
        }
    }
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
    names.into_iter().enumerate().map(load).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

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
