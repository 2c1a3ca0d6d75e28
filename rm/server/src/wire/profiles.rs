//! Resource profiles. Clients and AMs turn a profile's name into a size themselves.

use std::collections::BTreeMap;

use hadoop_proto::yarn::{ResourceProfileEntry, ResourceProfilesProto, ResourceProto};
use hadoop_proto::{Exception, RemoteError};
use ryarn_conf::{MAX_AMOUNT, PROFILES_ENABLED, Resource};

use super::Wire;
use super::errors::{bad_request, short};

impl Wire {
    pub fn resource_profiles(&self) -> Result<ResourceProfilesProto, RemoteError> {
        let entry = |(name, size): (&String, _)| ResourceProfileEntry {
            name: name.clone(),
            resources: self.profile_proto(size),
        };
        Ok(ResourceProfilesProto {
            resource_profiles_map: self.profiles()?.iter().map(entry).collect(),
        })
    }

    pub fn resource_profile(&self, name: &str) -> Result<ResourceProto, RemoteError> {
        let size = self.profiles()?.get(short(name, "a profile's name")?);
        let unknown = || bad_request(format!("there is no resource profile {name:?}"));
        Ok(self.profile_proto(size.ok_or_else(unknown)?))
    }

    /// DistributedShell always asks, and carries on only after this class.
    fn profiles(&self) -> Result<&BTreeMap<String, Resource>, RemoteError> {
        self.settings.resource_profiles.as_ref().ok_or_else(|| {
            Exception::YarnFeatureNotEnabled
                .with(format!("resource profiles need {PROFILES_ENABLED} to be true"))
        })
    }

    /// For a type without a maximum, Java has its largest number.
    fn profile_proto(&self, size: &Resource) -> ResourceProto {
        self.resource_proto(
            &size.map(|amount| if amount == MAX_AMOUNT { i64::MAX } else { amount }),
        )
    }
}
