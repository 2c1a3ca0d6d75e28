//! Turns a launch context into the bash script that starts the container.
//!
//! In YARN, variables and commands are shell text between double quotes. Applications count on
//! that, as in `CLASSPATH=$PWD/*`, so none of it is escaped here.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use hadoop_proto::yarn::ContainerLaunchContextProto;

/// What `<ADD_OPENS>` stands for on Java 17. Every JVM from 9 on accepts it.
const ADD_OPENS: &str = "--add-opens=java.base/java.lang=ALL-UNNAMED \
                         --add-exports=java.base/sun.net.dns=ALL-UNNAMED \
                         --add-exports=java.base/sun.net.util=ALL-UNNAMED";

/// The script. Variables for which `is_reserved` holds keep the values that the node gives them.
pub(super) fn write(
    context: &ContainerLaunchContextProto,
    log_dir: &Path,
    is_reserved: impl Fn(&str) -> bool,
) -> Result<String, String> {
    let mut variables = BTreeMap::new();
    for entry in &context.environment {
        let name = entry.key();
        if !is_name(name) {
            return Err(format!("{name:?} cannot be the name of a variable"));
        }
        if !is_reserved(name) {
            variables.insert(name, expand(entry.value(), log_dir)?);
        }
    }
    let command = expand(&context.command.join(" "), log_dir)?;
    if command.trim().is_empty() {
        return Err("its launch context has no command".to_owned());
    }
    let mut script = String::from("set -e -o pipefail\nexport JVM_PID=$$\n");
    for name in in_order_of_use(&variables) {
        script += &format!("export {name}=\"{}\"\n", variables[name]);
    }
    Ok(script + &format!("exec \"$BASH\" -c \"{command}\"\n"))
}

/// Replaces YARN's placeholders.
fn expand(text: &str, log_dir: &Path) -> Result<String, String> {
    let text = text.replace("<CPS>", ":").replace("<ADD_OPENS>", ADD_OPENS);
    let text = text.replace("{{", "$").replace("}}", "");
    if !text.contains("<LOG_DIR>") {
        return Ok(text);
    }
    // It may land inside any kind of quotes or none, so no way of quoting it would be right.
    let is_plain = |c: char| c.is_alphanumeric() || "/._-+@".contains(c);
    match log_dir.to_str().filter(|dir| dir.chars().all(is_plain)) {
        Some(log_dir) => Ok(text.replace("<LOG_DIR>", log_dir)),
        None => Err(format!(
            "it uses <LOG_DIR>, and a shell would misread {log_dir:?}; give the node a work \
             directory without spaces or punctuation"
        )),
    }
}

/// Each variable after those that its value mentions. A cycle is broken where it closes.
fn in_order_of_use<'a>(variables: &'a BTreeMap<&str, String>) -> Vec<&'a str> {
    let (mut order, mut seen) = (Vec::new(), BTreeSet::new());
    let mut stack: Vec<_> = variables.keys().rev().map(|&name| (name, false)).collect();
    while let Some((name, ready)) = stack.pop() {
        if ready {
            order.push(name);
        } else if let Some(value) = variables.get(name)
            && seen.insert(name)
        {
            stack.push((name, true));
            stack.extend(mentioned(value).map(|name| (name, false)));
        }
    }
    order
}

fn mentioned(value: &str) -> impl Iterator<Item = &str> {
    value.split('$').skip(1).filter_map(|rest| {
        let rest = rest.trim_start_matches(['{', '#']);
        rest.split(|c| !is_name_character(c)).next()
    })
}

fn is_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(is_name_character)
}

fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

#[cfg(test)]
mod tests {
    use hadoop_proto::yarn::StringStringMapProto;

    use super::*;

    fn script(variables: &[(&str, &str)], command: &str, log_dir: &str) -> Result<String, String> {
        let entry = |&(key, value): &(&str, &str)| StringStringMapProto {
            key: Some(key.to_owned()),
            value: Some(value.to_owned()),
        };
        let context = ContainerLaunchContextProto {
            environment: variables.iter().map(entry).collect(),
            command: command.split(' ').map(str::to_owned).collect(),
            ..ContainerLaunchContextProto::default()
        };
        write(&context, Path::new(log_dir), |name| name == "USER")
    }

    #[test]
    fn placeholders_are_expanded_and_variables_follow_those_that_they_use() {
        let variables =
            [("A", "{{C}}<CPS>${B}"), ("B", "$C/$B"), ("C", "<LOG_DIR>"), ("USER", "someone else")];
        let script = script(&variables, "echo {{A}} ><LOG_DIR>/out", "/logs").unwrap();
        let expected = [
            r#"export C="/logs""#,
            r#"export B="$C/$B""#,
            r#"export A="$C:${B}""#,
            r#"exec "$BASH" -c "echo $A >/logs/out""#,
        ];
        assert_eq!(script.lines().skip(2).collect::<Vec<_>>(), expected);
    }

    #[test]
    fn what_a_shell_would_misread_is_refused() {
        for name in ["", "1A", "A B", "A=1;B"] {
            assert!(script(&[(name, "")], "true", "/").unwrap_err().contains("name"));
        }
        assert!(script(&[], "", "/").unwrap_err().contains("no command"));
        assert!(script(&[], "ls <LOG_DIR>", "/my logs").is_err());
        assert!(script(&[], "ls", "/my logs").is_ok());
    }
}
