//! Reads a file of targets. `docs/targets.md` gives its form.

use aptus_core::accuracy::{Accuracy, MathFunction};
use aptus_core::aspect::Aspect;
use aptus_core::spelling::UnknownName;
use std::str::FromStr;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

const FIELDS: &str = "`base`, `aspects`, `may_support_other_aspects`, `sub_group_sizes`, `max_work_group_size`, `local_memory` or `accuracy`";

/// What a file says of one target.
#[derive(Default)]
pub(super) struct Entry {
    pub(super) base: Option<String>,
    pub(super) aspects: Option<Vec<Aspect>>,
    pub(super) may_support_other_aspects: Option<bool>,
    pub(super) sub_group_sizes: Option<Vec<u32>>,
    pub(super) max_work_group_size: Option<u64>,
    pub(super) local_memory: Option<u64>,
    pub(super) accuracy: Vec<(MathFunction, Vec<Accuracy>)>,
}

type Value<'a> = Spanned<DeValue<'a>>;

/// An offset in the file, and what is wrong there.
type Fault = (usize, String);

/// Each target and its name, in the file's order, so that an entry can be the base of a later one.
pub(super) fn parse(text: &str) -> Result<Vec<(String, Entry)>, String> {
    let file = DeTable::parse(text).map_err(|error| error.to_string())?;
    let line = |offset: usize| text[..offset].matches('\n').count() + 1;
    entries(file.get_ref()).map_err(|(offset, problem)| format!("line {}: {problem}", line(offset)))
}

fn entries(file: &DeTable) -> Result<Vec<(String, Entry)>, Fault> {
    let mut entries = Vec::new();
    for (key, targets) in file {
        if key.get_ref() != "targets" {
            return Err((
                key.span().start,
                format!("unknown field `{key}`, expected `targets`"),
            ));
        }
        for (name, fields) in table(targets)? {
            let place = entries.partition_point(|&(start, _)| start < name.span().start);
            let named = (
                name.get_ref().trim().to_ascii_lowercase(),
                entry(table(fields)?)?,
            );
            entries.insert(place, (name.span().start, named));
        }
    }
    Ok(entries.into_iter().map(|(_, named)| named).collect())
}

fn entry(fields: &DeTable) -> Result<Entry, Fault> {
    let mut entry = Entry::default();
    for (key, value) in fields {
        match &**key.get_ref() {
            "base" => entry.base = Some(text(value)?.to_owned()),
            "aspects" => entry.aspects = Some(list(value, name)?),
            "may_support_other_aspects" => {
                entry.may_support_other_aspects = Some(expect(
                    value,
                    value.get_ref().as_bool(),
                    "`true` or `false`",
                )?);
            }
            "sub_group_sizes" => entry.sub_group_sizes = Some(list(value, number)?),
            "max_work_group_size" => entry.max_work_group_size = Some(number(value)?),
            "local_memory" => entry.local_memory = Some(number(value)?),
            "accuracy" => {
                for (function, levels) in table(value)? {
                    let function = parse_name(function.get_ref(), function.span().start)?;
                    entry.accuracy.push((function, list(levels, name)?));
                }
            }
            _ => {
                return Err((
                    key.span().start,
                    format!("unknown field `{key}`, expected {FIELDS}"),
                ));
            }
        }
    }
    Ok(entry)
}

fn expect<T>(value: &Value, found: Option<T>, wanted: &str) -> Result<T, Fault> {
    found.ok_or_else(|| (value.span().start, format!("expected {wanted}")))
}

fn table<'a>(value: &'a Value) -> Result<&'a DeTable<'a>, Fault> {
    expect(value, value.get_ref().as_table(), "a table")
}

fn list<T>(value: &Value, item: fn(&Value) -> Result<T, Fault>) -> Result<Vec<T>, Fault> {
    expect(value, value.get_ref().as_array(), "a list")?
        .iter()
        .map(item)
        .collect()
}

fn text<'a>(value: &'a Value) -> Result<&'a str, Fault> {
    expect(value, value.get_ref().as_str(), "a name in quotes")
}

fn number<T: TryFrom<u64>>(value: &Value) -> Result<T, Fault> {
    let number = (value.get_ref().as_integer())
        .and_then(|number| u64::from_str_radix(number.as_str(), number.radix()).ok());
    expect(
        value,
        number.and_then(|number| number.try_into().ok()),
        "a whole number in range",
    )
}

fn name<T: FromStr<Err = UnknownName>>(value: &Value) -> Result<T, Fault> {
    parse_name(text(value)?, value.span().start)
}

fn parse_name<T: FromStr<Err = UnknownName>>(name: &str, offset: usize) -> Result<T, Fault> {
    name.parse()
        .map_err(|error: UnknownName| (offset, error.to_string()))
}
