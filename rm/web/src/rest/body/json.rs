//! JSON as elements. `serde_json::Value` would drop repeated keys, which stock takes as a list.

use std::fmt;
use std::sync::Arc;

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};

use super::{Allowance, Element};

/// Reads the value of the member `name` into its parent's children.
struct Member<'a> {
    name: Arc<str>,
    depth: usize,
    siblings: &'a mut Vec<Element>,
    allowance: &'a mut Allowance,
}

pub(super) fn parse(text: &str) -> Result<Element, String> {
    let (mut top, allowance) = (Vec::new(), &mut Allowance::new());
    let mut json = serde_json::Deserializer::from_str(text);
    let root = Member { name: Arc::default(), depth: 0, siblings: &mut top, allowance };
    root.deserialize(&mut json).and_then(|()| json.end()).map_err(|error| error.to_string())?;
    let object = top.pop().filter(|_| text.trim_start().starts_with('{'));
    object.ok_or_else(|| "it must be an object".into())
}

impl Member<'_> {
    fn add<E>(self, text: impl ToString, children: Vec<Element>) -> Result<(), E> {
        let (name, text) = (self.name, text.to_string());
        self.siblings.push(Element { name, text, children, is_null: false });
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Member<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        self.allowance.charge(self.depth).map_err(Error::custom)?;
        json.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Member<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        self.siblings.push(Element { name: self.name, is_null: true, ..Element::default() });
        Ok(())
    }

    fn visit_bool<E>(self, value: bool) -> Result<(), E> {
        self.add(value, Vec::new())
    }

    fn visit_i64<E>(self, value: i64) -> Result<(), E> {
        self.add(value, Vec::new())
    }

    fn visit_u64<E>(self, value: u64) -> Result<(), E> {
        self.add(value, Vec::new())
    }

    fn visit_f64<E>(self, value: f64) -> Result<(), E> {
        self.add(value, Vec::new())
    }

    fn visit_str<E>(self, value: &str) -> Result<(), E> {
        self.add(value, Vec::new())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let Self { name, depth, siblings, allowance } = self;
        loop {
            let item = Member { name: Arc::clone(&name), depth: depth + 1, siblings, allowance };
            if items.next_element_seed(item)?.is_none() {
                return Ok(());
            }
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        let (mut children, depth) = (Vec::new(), self.depth + 1);
        while let Some(name) = members.next_key()? {
            let (siblings, allowance) = (&mut children, &mut *self.allowance);
            members.next_value_seed(Member { name, depth, siblings, allowance })?;
        }
        self.add("", children)
    }
}
