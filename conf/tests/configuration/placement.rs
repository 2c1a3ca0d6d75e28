//! The handler of placement constraints, and `resource-profiles.json`.

use ryarn_conf::{Loaded, PROFILES_ENABLED, PlacementHandler, Resource};

use crate::{assert_has, keys, load, load_words, xml};

const PREFIX: &str = "yarn.resourcemanager.placement-constraints.";
const DEFAULT: &str = r#""default": {"memory-mb": 1024.0, "vcores": 1}"#;

fn with_profiles(file: impl AsRef<[u8]>) -> Result<Loaded, String> {
    let site = xml(&[
        (PROFILES_ENABLED, "true"),
        crate::FAIR,
        ("yarn.resource-types", "disk"),
        ("yarn.resource-types.disk.units", "M"),
    ]);
    load(&[("yarn-site.xml", site.as_bytes()), ("resource-profiles.json", file.as_ref())])
}

#[test]
fn the_handler_is_read_and_what_only_stocks_processor_needs_is_named() {
    let words = "handler=placement-processor retry-attempts=5 algorithm.iterator=POPULAR_TAGS \
                 algorithm.pool-size=1";
    let Loaded { settings, notices, .. } = load_words(PREFIX, words).unwrap();
    assert_eq!(settings.placement.handler, PlacementHandler::Processor);
    assert_eq!((settings.placement.retry_attempts, settings.resource_profiles), (5, None));
    assert_eq!(keys(&notices), [format!("{PREFIX}algorithm.iterator")]);
    let error = load_words(PREFIX, "handler=processor").unwrap_err().to_string();
    assert_has(&error, "is not one of disabled, scheduler, placement-processor");
}

#[test]
fn profiles_have_units_and_read_the_same_however_they_are_saved() {
    let text = format!(
        "{{\n{DEFAULT},\n\"gr\u{f6}\u{df}er\": {{\"memory-mb\": \"2 Gi\", \"vcores\": \" 2\", \"disk\": \"3G\"}}\n}}\n"
    );
    let utf16 = [0xFEFF].into_iter().chain(text.encode_utf16()).flat_map(u16::to_le_bytes);
    let with_mark = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    for file in [text.clone().into_bytes(), with_mark.into_bytes(), utf16.collect()] {
        let profiles = with_profiles(file).unwrap().settings.resource_profiles.unwrap();
        let mut large = Resource::new(2048, 2);
        large[2] = 3000;
        assert_eq!(profiles["gr\u{f6}\u{df}er"], large);
        assert_eq!((profiles.len(), profiles["minimum"]), (4, Resource::new(1024, 1)));
        assert_eq!(profiles["default"], Resource::new(1024, 1));
        assert_eq!(profiles["maximum"].memory_mb(), 8192);
    }
}

#[test]
fn a_fault_in_a_profile_is_named_with_its_line() {
    for (entry, words) in [
        (r#""minimum": {"memory-mb": 1, "vcores": 1}"#, "minimum: this profile is made from"),
        (r#""": {"memory-mb": 1, "vcores": 1}"#, "a profile needs a name"),
        (r#""a": {"memory-mb": 1}"#, "a: a profile must have memory-mb and vcores"),
        (r#""a": {"memory-mb": 1, "vcores": 1, "gpu": 1}"#, "\"gpu\" is not one of the resource"),
        (r#""a": {"memory-mb": 1.5, "vcores": 1}"#, "its memory-mb, \"1.5\", is not a whole"),
        (r#""a": {"memory-mb": "1GB", "vcores": 1}"#, "\"GB\" is not a unit"),
        (r#""a": {"memory-mb": 1, "vcores": -1}"#, "its vcores, \"-1\", is not between"),
        (r#""a": {"memory-mb": 1,}"#, "this is not a JSON object of profiles"),
    ] {
        let error = with_profiles(format!("{{\n{DEFAULT},\n{entry}}}")).unwrap_err();
        assert!(error.starts_with("resource-profiles.json:3: "), "{error}");
        assert_has(&error, words);
    }
    assert_has(&with_profiles("{}").unwrap_err(), "there is no profile \"default\"");
    let missing = load(&[("yarn-site.xml", xml(&[(PROFILES_ENABLED, "true")]))]);
    assert_has(&missing.unwrap_err(), "resource-profiles.json: cannot be read");
}
