//! A submission's `am-container-spec`: how its AM is started.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use bytes::Bytes;
use hadoop_proto::token::{Credentials, take_token};
use hadoop_proto::yarn::*;
use percent_encoding::percent_decode_str;

use crate::rest::{Element, RestError};

pub(super) fn read(spec: &Element) -> Result<ContainerLaunchContextProto, RestError> {
    let commands = spec.child("commands").all("command");
    let mut service_data = map(spec, "service-data", |key, value| {
        Ok(StringBytesMapProto { key: Some(key.into()), value: Some(base64(key, value)?) })
    })?;
    service_data.retain(|entry| !entry.value().is_empty());
    Ok(ContainerLaunchContextProto {
        command: commands.map(|command| command.value().to_owned()).collect(),
        environment: map(spec, "environment", |key, value| {
            Ok(StringStringMapProto { key: Some(key.into()), value: Some(value.value().into()) })
        })?,
        local_resources: map(spec, "local-resources", |key, value| {
            let value = Some(local_resource(key, value)?);
            Ok(StringLocalResourceMapProto { key: Some(key.into()), value })
        })?,
        service_data,
        application_ac_ls: map(spec, "application-acls", acl)?,
        tokens: Some(credentials(spec.child("credentials"))?.encode().into()),
        ..Default::default()
    })
}

fn map<T>(
    parent: &Element,
    name: &str,
    read: impl Fn(&str, &Element) -> Result<T, RestError>,
) -> Result<Vec<T>, RestError> {
    parent.entries(name)?.into_iter().map(|(key, value)| read(key, value)).collect()
}

fn acl(key: &str, value: &Element) -> Result<ApplicationAclMapProto, RestError> {
    let access = match key {
        "VIEW_APP" => ApplicationAccessTypeProto::AppaccessViewApp,
        "MODIFY_APP" => ApplicationAccessTypeProto::AppaccessModifyApp,
        _ => return Err(RestError::bad_request("an ACL's key must be VIEW_APP or MODIFY_APP")),
    };
    Ok(ApplicationAclMapProto { access_type: Some(access.into()), acl: Some(value.value().into()) })
}

fn local_resource(name: &str, element: &Element) -> Result<LocalResourceProto, RestError> {
    let fault = |what| RestError::bad_request(format!("the local resource {name:?} needs {what}"));
    let kind = element.text("type").and_then(LocalResourceTypeProto::from_str_name);
    let visibility = element.text("visibility");
    let visibility = visibility.and_then(LocalResourceVisibilityProto::from_str_name);
    let url = element.text("resource").and_then(|text| url(text.trim()));
    Ok(LocalResourceProto {
        resource: Some(url.ok_or_else(|| fault("a URL as its resource"))?),
        r#type: Some(kind.ok_or_else(|| fault("the type ARCHIVE, FILE or PATTERN"))?.into()),
        visibility: Some(
            visibility
                .ok_or_else(|| fault("the visibility PUBLIC, PRIVATE or APPLICATION"))?
                .into(),
        ),
        size: Some(element.number("size")?.unwrap_or(0)),
        timestamp: Some(element.number("timestamp")?.unwrap_or(0)),
        pattern: element.text("pattern").map(str::to_owned),
        ..Default::default()
    })
}

/// `[scheme:][//[user@]host[:port]]path`. A query or a fragment is dropped, as Hadoop does.
fn url(text: &str) -> Option<UrlProto> {
    let decoded = |text| Some(percent_decode_str(text).decode_utf8().ok()?.into_owned());
    let text = text.split(['?', '#']).next()?;
    let scheme = text.split_once(':').filter(|(scheme, _)| !scheme.contains('/'));
    let rest = scheme.map_or(text, |(_, rest)| rest);
    let (authority, path) = match rest.strip_prefix("//") {
        Some(rest) => rest.split_at(rest.find('/').unwrap_or(rest.len())),
        None => ("", rest),
    };
    let user = authority.rsplit_once('@');
    let place = user.map_or(authority, |(_, place)| place);
    let port = place.rsplit_once(':').filter(|(_, port)| !port.ends_with(']'));
    let host = port.map_or(place, |(host, _)| host);
    Some(UrlProto {
        scheme: scheme.map(|(scheme, _)| scheme.to_owned()),
        user_info: user.and_then(|(user, _)| decoded(user)),
        host: (!host.is_empty()).then(|| host.to_owned()),
        port: Some(port.map_or(Some(-1), |(_, port)| port.parse::<u16>().ok().map(i32::from))?),
        file: Some(decoded(path).filter(|path| !path.is_empty())?),
    })
}

fn credentials(element: &Element) -> Result<Credentials, RestError> {
    let alias = |alias: &str| Bytes::copy_from_slice(alias.as_bytes());
    let tokens = map(element, "tokens", |key, value| {
        let token = take_token(&mut base64(key, value)?);
        let fault = |error| RestError::bad_request(format!("the token {key:?}: {error}"));
        Ok((alias(key), token.map_err(fault)?))
    })?;
    let secrets = map(element, "secrets", |key, value| Ok((alias(key), base64(key, value)?)))?;
    Ok(Credentials { tokens, secrets })
}

/// In either alphabet, with or without padding and line breaks.
fn base64(key: &str, value: &Element) -> Result<Bytes, RestError> {
    let digits = value.value().bytes().filter(|&byte| byte != b'=' && !byte.is_ascii_whitespace());
    let url_safe = digits.map(|digit| match digit {
        b'+' => b'-',
        b'/' => b'_',
        digit => digit,
    });
    let bytes = URL_SAFE_NO_PAD.decode(Vec::from_iter(url_safe));
    let fault = |_| RestError::bad_request(format!("the value of {key:?} is not Base64"));
    bytes.map(Bytes::from).map_err(fault)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rest::Format;

    #[test]
    fn urls_have_the_parts_that_java_finds() {
        let parts = |text| {
            let it = url(text)?;
            Some(format!(
                "{} {} {} {} {}",
                it.scheme(),
                it.user_info(),
                it.host(),
                it.port(),
                it.file()
            ))
        };
        assert_eq!(parts("hdfs://u@nn:8020/a%20b/c:d#e").unwrap(), "hdfs u nn 8020 /a b/c:d");
        assert_eq!(parts("hdfs://[::1]/a").unwrap(), "hdfs  [::1] -1 /a");
        assert_eq!(parts("file:///a").unwrap(), "file   -1 /a");
        assert_eq!(parts("file:/a").unwrap(), "file   -1 /a");
        assert_eq!(parts("/a:b").unwrap(), "   -1 /a:b");
        assert_eq!([parts(""), parts("hdfs://nn"), parts("hdfs://nn:x/a")], [None, None, None]);
    }

    #[test]
    fn tokens_and_secrets_become_credentials() {
        let spec = |token: &str| {
            let json = format!(
                r#"{{"credentials":{{"tokens":{{"entry":{{"key":"t","value":"{token}"}}}},
                "secrets":{{"entry":[{{"key":"s","value":"+/8=\r\n"}}]}}}}}}"#
            );
            read(&Element::parse(Format::Json, &json).unwrap())
        };
        let launch = spec(&URL_SAFE_NO_PAD.encode(b"\x01i\x01p\x01k\x01s")).unwrap();
        let credentials = Credentials::decode(launch.tokens()).unwrap();
        assert_eq!(credentials.token_of_kind("k").unwrap().password, "p");
        assert_eq!(credentials.secrets, [("s".into(), Bytes::from_static(b"\xfb\xff"))]);
        assert!(spec("AWk").unwrap_err().message.contains("the token \"t\""));
        assert!(spec("!").unwrap_err().message.contains("not Base64"));
    }
}
