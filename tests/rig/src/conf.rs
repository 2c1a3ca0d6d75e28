//! A Hadoop configuration directory, in memory until it is written.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::Path;

use crate::sandbox::write_file;

/// The properties of one XML file.
#[derive(Clone, Debug, Default)]
pub struct Properties(BTreeMap<String, String>);

/// The files of a configuration directory.
#[derive(Clone, Debug, Default)]
pub struct Conf {
    /// `core-site.xml`.
    pub core: Properties,
    /// `yarn-site.xml`.
    pub yarn: Properties,
    /// `capacity-scheduler.xml`.
    pub capacity: Properties,
    /// `mapred-site.xml`.
    pub mapred: Properties,
    /// Other files, by name. One that is named like those above replaces it.
    pub files: BTreeMap<String, String>,
}

impl Conf {
    /// Sets the level of the Java programs' logs, such as `WARN`.
    pub fn log_level(&mut self, level: &str) {
        let log4j = format!(
            "log4j.rootLogger={level},stderr\n\
             log4j.appender.stderr=org.apache.log4j.ConsoleAppender\n\
             log4j.appender.stderr.Target=System.err\n\
             log4j.appender.stderr.layout=org.apache.log4j.PatternLayout\n\
             log4j.appender.stderr.layout.ConversionPattern=%d{{ABSOLUTE}} %p %c{{1}}: %m%n\n"
        );
        self.files.insert("log4j.properties".to_owned(), log4j);
    }

    /// Writes the files into `dir`.
    pub fn write(&self, dir: &Path) {
        write_file(&dir.join("core-site.xml"), self.core.to_xml());
        write_file(&dir.join("yarn-site.xml"), self.yarn.to_xml());
        write_file(&dir.join("capacity-scheduler.xml"), self.capacity.to_xml());
        write_file(&dir.join("mapred-site.xml"), self.mapred.to_xml());
        for (name, text) in &self.files {
            write_file(&dir.join(name), text);
        }
    }
}

impl Properties {
    /// Sets a property.
    pub fn set(&mut self, key: &str, value: impl Display) -> &mut Self {
        self.0.insert(key.to_owned(), value.to_string());
        self
    }

    /// Sets a property unless it has a value.
    pub fn set_default(&mut self, key: &str, value: impl Display) -> &mut Self {
        self.0.entry(key.to_owned()).or_insert_with(|| value.to_string());
        self
    }

    /// Removes a property.
    pub fn remove(&mut self, key: &str) -> &mut Self {
        self.0.remove(key);
        self
    }

    /// The properties as `-Dkey=value` arguments.
    pub fn to_arguments(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|(key, value)| format!("-D{key}={value}"))
    }

    /// The properties as one of Hadoop's XML files.
    pub fn to_xml(&self) -> String {
        let escape =
            |text: &str| text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        let mut xml = String::from("<?xml version=\"1.0\"?>\n<configuration>\n");
        for (key, value) in &self.0 {
            let (key, value) = (escape(key), escape(value));
            xml += &format!("  <property><name>{key}</name><value>{value}</value></property>\n");
        }
        xml + "</configuration>\n"
    }
}
