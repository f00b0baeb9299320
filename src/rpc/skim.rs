//! Finds the depth, id and method of a message that is too large or too deep to parse.

use super::Id;

/// Longer top-level members are params or results, which are not wanted here.
const MAX_MEMBER: usize = 1024;

#[derive(Default)]
pub struct Skim {
    pub deepest: usize,
    pub id: Option<Id>,
    pub method: Option<String>,
    depth: usize,
    in_string: bool,
    escaped: bool,
    member: Vec<u8>,
}

impl Skim {
    pub fn feed(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            let mut ends_member = false;
            if self.in_string {
                self.in_string = self.escaped || byte != b'"';
                self.escaped = !self.escaped && byte == b'\\';
            } else {
                match byte {
                    b'"' => self.in_string = true,
                    b'{' | b'[' => {
                        self.depth += 1;
                        self.deepest = self.deepest.max(self.depth);
                        ends_member = self.depth == 1;
                    }
                    b'}' | b']' => {
                        ends_member = self.depth == 1;
                        self.depth = self.depth.saturating_sub(1);
                    }
                    b',' => ends_member = self.depth == 1,
                    _ => {}
                }
            }
            if ends_member {
                self.end_member();
            } else if self.member.len() < MAX_MEMBER {
                self.member.push(byte);
            }
        }
    }

    fn end_member(&mut self) {
        if let Some((key, value)) = String::from_utf8_lossy(&self.member).split_once(':') {
            match key.trim() {
                "\"id\"" => self.id = Id::parse(value),
                "\"method\"" => self.method = serde_json::from_str(value).ok(),
                _ => {}
            }
        }
        self.member.clear();
    }
}
