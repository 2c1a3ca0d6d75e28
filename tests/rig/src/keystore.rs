//! Keystores, made by the JDK's own keytool.

use std::path::PathBuf;
use std::process::Command;

use crate::{Properties, STEP_DEADLINE, Sandbox, Setup, java, quick_jvm_flags};

const ALIAS: &str = "own";

/// One private key, with a self-signed certificate for `localhost` and 127.0.0.1.
#[derive(Clone)]
pub struct KeyStore {
    /// The store.
    pub path: PathBuf,
    /// The certificate alone, as PEM.
    pub certificate: PathBuf,
    /// Under JKS it is not the store's.
    pub key_password: &'static str,
    sandbox: Sandbox,
}

impl KeyStore {
    /// That of every store.
    pub const PASSWORD: &str = "store-pass-4f1c9a";

    /// `format` is `jks` or `pkcs12`, and `algorithm` such as `RSA` or `EC`.
    pub fn make(sandbox: &Sandbox, name: &str, format: &str, algorithm: &str) -> Self {
        let store = Self {
            path: sandbox.path(&format!("{name}.{format}")),
            certificate: sandbox.path(&format!("{name}.pem")),
            key_password: if format == "jks" { "key-pass-b72e05" } else { Self::PASSWORD },
            sandbox: sandbox.clone(),
        };
        let (path, pem) = (store.path.to_str().unwrap(), store.certificate.to_str().unwrap());
        store.keytool(&[
            &["-genkeypair", "-keystore", path, "-storetype", format, "-keyalg", algorithm],
            &["-keypass", store.key_password, "-dname", &format!("CN={name}")],
            &["-ext", "san=dns:localhost,ip:127.0.0.1"],
        ]);
        store.keytool(&[&["-exportcert", "-rfc", "-keystore", path, "-file", pem]]);
        store
    }

    /// Makes a store that holds the certificate alone.
    pub fn truststore(&self, format: &str) -> PathBuf {
        let path = self.path.with_extension(format!("trust.{format}"));
        self.keytool(&[
            &["-importcert", "-noprompt", "-file", self.certificate.to_str().unwrap()],
            &["-keystore", path.to_str().unwrap(), "-storetype", format],
        ]);
        path
    }

    fn keytool(&self, args: &[&[&str]]) {
        let mut keytool = Command::new(java::home().join("bin/keytool"));
        keytool.args(quick_jvm_flags(&self.sandbox).iter().map(|flag| format!("-J{flag}")));
        keytool.args(args.concat()).args(["-alias", ALIAS, "-storepass", Self::PASSWORD]);
        self.sandbox.spawn("keytool", &mut keytool).succeed(STEP_DEADLINE);
    }
}

impl Setup {
    /// Makes the web port speak HTTPS with `keystore`.
    pub fn serve_https(&mut self, keystore: &KeyStore) {
        let mut server = Properties::default();
        (server.set("ssl.server.keystore.location", keystore.path.display()))
            .set("ssl.server.keystore.password", KeyStore::PASSWORD)
            .set("ssl.server.keystore.keypassword", keystore.key_password);
        self.conf.files.insert("ssl-server.xml".into(), server.to_xml());
        (self.conf.yarn.set("yarn.http.policy", "HTTPS_ONLY"))
            .set("yarn.resourcemanager.webapp.https.address", self.addresses.web);
    }

    /// Gives clients, and ryarn's proxy, a truststore.
    pub fn trust(&mut self, truststore: &std::path::Path) {
        let mut client = Properties::default();
        (client.set("ssl.client.truststore.location", truststore.display()))
            .set("ssl.client.truststore.password", KeyStore::PASSWORD);
        self.conf.files.insert("ssl-client.xml".into(), client.to_xml());
    }
}
