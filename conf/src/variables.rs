//! `${name}` in values.

use std::ops::Range;
use std::sync::LazyLock;

use nix::unistd::{Uid, User};

use crate::{Configuration, Origin};

/// Hadoop's limit. Its last round must find nothing left to do, so 19 references can be expanded.
const MAX_ROUNDS: usize = 20;
const MAX_VALUE_BYTES: usize = 1 << 20;

/// Why a value's references cannot be expanded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ExpansionError {
    #[error("its ${{}} references form a loop, or there are {MAX_ROUNDS} or more of them")]
    TooManyRounds,
    #[error("the value is longer than 1 MiB")]
    TooLong,
}

/// Expands references from the left. One that is undefined stays, with all those after it.
pub(crate) fn expand(raw: &str, configuration: &Configuration) -> Result<String, ExpansionError> {
    let checked = |text: &str| match text.len() {
        0..=MAX_VALUE_BYTES => Ok(text.to_owned()),
        _ => Err(ExpansionError::TooLong),
    };
    let mut text = checked(raw)?;
    for _ in 0..MAX_ROUNDS {
        let Some(span) = first_reference(&text) else {
            return Ok(text);
        };
        let reference = &text[span.clone()];
        let name = &reference[2..reference.len() - 1];
        let property = configuration.property(name);
        let is_override = property.is_some_and(|property| property.origin == Origin::Override);
        let value = match (outside_value(name).filter(|_| !is_override), property) {
            (Some(value), _) => value,
            (None, Some(property)) => checked(&property.value)?,
            (None, None) => return Ok(text),
        };
        if value.contains(reference) {
            return Ok(raw.to_owned());
        }
        text.replace_range(span, &value);
        if text.len() > MAX_VALUE_BYTES {
            return Err(ExpansionError::TooLong);
        }
    }
    Err(ExpansionError::TooManyRounds)
}

/// The first `${name}` whose name holds no space or `$`; of nested ones, that is the inner.
pub(crate) fn first_reference(text: &str) -> Option<Range<usize>> {
    text.match_indices("${").find_map(|(start, _)| {
        let name = &text[start + 2..];
        let length = name.find(['}', ' ', '$'])?;
        (length > 0 && name[length..].starts_with('}')).then_some(start..start + length + 3)
    })
}

fn outside_value(name: &str) -> Option<String> {
    match name.strip_prefix("env.") {
        Some(expression) => environment(expression),
        None => system_property(name),
    }
}

/// `X`, `X-default` or `X:-default`, as in the shell.
fn environment(expression: &str) -> Option<String> {
    let Some((name, default)) = expression.split_once('-') else {
        return variable(expression);
    };
    let value = match name.strip_suffix(':') {
        Some(name) => variable(name).filter(|value| !value.is_empty()),
        None => variable(name),
    };
    Some(value.unwrap_or_else(|| default.to_owned()))
}

/// What the JVM and Hadoop's start scripts would define.
fn system_property(name: &str) -> Option<String> {
    static USER: LazyLock<Option<User>> = LazyLock::new(|| User::from_uid(Uid::current()).ok()?);
    let user_name = || USER.as_ref().map(|user| user.name.clone()).or_else(|| variable("USER"));
    match name {
        "user.name" => user_name(),
        "user.home" => {
            USER.as_ref().map(|user| user.dir.display().to_string()).or_else(|| variable("HOME"))
        }
        "user.dir" => Some(std::env::current_dir().ok()?.display().to_string()),
        "java.home" => variable("JAVA_HOME"),
        "java.io.tmpdir" => Some("/tmp".into()),
        "file.separator" => Some("/".into()),
        "path.separator" => Some(":".into()),
        "hadoop.home.dir" => variable("HADOOP_HOME"),
        "yarn.home.dir" => variable("HADOOP_YARN_HOME").or_else(|| variable("HADOOP_HOME")),
        "hadoop.log.dir" | "yarn.log.dir" => {
            variable("HADOOP_LOG_DIR").or_else(|| Some(variable("HADOOP_HOME")? + "/logs"))
        }
        "hadoop.id.str" => variable("HADOOP_IDENT_STRING").or_else(user_name),
        _ => None,
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok()
}
