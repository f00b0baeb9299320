//! Compares the wire types with the schema that Codex generates. See `tests/schema/README.md`.

mod reading;
mod sampler;
mod schema;
mod sending;
mod tests;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::sampler::{Kind, Step, sample};
use self::schema::Schema;
use super::calls::{self, Muted, Params};
use super::lenient::Reader;
use super::notifications::{Notification, Streamed};
use super::requests::{self, ServerRequest};
use crate::agent::text;

pub struct Check<'a> {
    schema: &'a Schema,
    problems: BTreeSet<String>,
}

/// Every way in which the wire types disagree with the schema, or are not lenient.
fn problems(schema: &Schema) -> BTreeSet<String> {
    let mut check = Check::new(schema);
    calls::check_all(&mut check);
    requests::check_answers(&mut check);
    check.incoming::<ServerRequest>("ServerRequest");
    check.incoming::<Notification>("ServerNotification");
    check.incoming::<Streamed>("ServerNotification");
    check.method("ClientNotification", calls::INITIALIZED);
    for muted in sample::<Muted>().values {
        check.method("ServerNotification", text(&json!(muted)));
    }
    check.problems
}

impl<'a> Check<'a> {
    fn new(schema: &'a Schema) -> Check<'a> {
        Check { schema, problems: BTreeSet::new() }
    }

    pub fn call<P: Params + Deserialize<'static>>(&mut self) {
        self.sent::<P>(P::METHOD, self.schema.params("ClientRequest", P::METHOD));
        for (path, kind) in sample::<P::Reply>().places {
            self.read(P::METHOD, self.schema.result("ClientRequest", P::METHOD), &path, kind);
            self.lenient::<P::Reply>(&path);
        }
    }

    pub fn answer<A: Serialize + Deserialize<'static>>(&mut self, method: &str) {
        self.sent::<A>(method, self.schema.result("ServerRequest", method));
    }

    /// Checks an enum whose variants are named after methods.
    fn incoming<T: Deserialize<'static>>(&mut self, side: &str) {
        for (path, kind) in sample::<T>().places {
            self.lenient::<T>(&path);
            match path.as_slice() {
                [Step::Variant(method)] if kind == Kind::Any => self.method(side, method),
                [Step::Variant(method), rest @ ..] => {
                    self.read(method, self.schema.params(side, method), rest, kind);
                }
                _ => {}
            }
        }
    }

    fn method(&mut self, side: &str, method: &str) {
        if let Err(cause) = self.schema.params(side, method) {
            self.problems.insert(format!("{method}: {cause}"));
        }
    }

    fn sent<T: Serialize + Deserialize<'static>>(
        &mut self,
        method: &str,
        root: Result<&Value, String>,
    ) {
        for value in sample::<T>().values {
            let outcome =
                root.clone().and_then(|root| sending::check(self.schema, root, &json!(value)));
            if let Err(cause) = outcome {
                self.problems.insert(format!("{method}: sending: {cause}"));
            }
        }
    }

    fn read(&mut self, method: &str, root: Result<&Value, String>, path: &[Step], kind: Kind) {
        if let Err(cause) = root.and_then(|root| reading::check(self.schema, root, path, kind)) {
            self.problems.insert(format!("{method}: reading {path:?}: {cause}"));
        }
    }

    fn lenient<T: Deserialize<'static>>(&mut self, path: &[Step]) {
        for message in reading::damaged(path) {
            // A type that borrows can be named here only with the static lifetime.
            let message: &'static Value = Box::leak(Box::new(message));
            if let Err(error) = T::deserialize(Reader::new(message)) {
                self.problems.insert(format!("all of {message} is lost: {error}"));
            }
        }
    }
}
