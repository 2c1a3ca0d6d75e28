//! The Java exception classes that travel in error replies.
//!
//! A Java peer loads the class by name and picks its next step by type, so the class matters more
//! than the message.

use std::fmt;

/// A failed call, as the caller will see it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{class}: {message}")]
pub struct RemoteError {
    /// What a Java caller throws.
    pub class: Exception,
    /// The exception's text, without the class name.
    pub message: String,
}

impl RemoteError {
    /// An error of `class`.
    pub fn new(class: Exception, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { class, message }
    }
}

macro_rules! exceptions {
    ($($variant:ident = $class:literal,)*) => {
        /// An exception class. Java clients retry `Io`, `Eof`, `Standby` and `Retriable` for
        /// 15 minutes, so a refusal must not use those.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Exception {
            $(#[doc = concat!("`", $class, "`.")] $variant,)*
        }

        impl Exception {
            /// Every class.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The name that Java's `Class.forName` takes.
            pub const fn class_name(self) -> &'static str {
                match self {
                    $(Self::$variant => $class,)*
                }
            }
        }
    };
}

exceptions! {
    Yarn = "org.apache.hadoop.yarn.exceptions.YarnException",
    YarnRuntime = "org.apache.hadoop.yarn.exceptions.YarnRuntimeException",
    ApplicationAttemptNotFound = "org.apache.hadoop.yarn.exceptions.ApplicationAttemptNotFoundException",
    ApplicationIdNotProvided = "org.apache.hadoop.yarn.exceptions.ApplicationIdNotProvidedException",
    ApplicationMasterNotRegistered = "org.apache.hadoop.yarn.exceptions.ApplicationMasterNotRegisteredException",
    ApplicationNotFound = "org.apache.hadoop.yarn.exceptions.ApplicationNotFoundException",
    ContainerNotFound = "org.apache.hadoop.yarn.exceptions.ContainerNotFoundException",
    InvalidApplicationMasterRequest = "org.apache.hadoop.yarn.exceptions.InvalidApplicationMasterRequestException",
    InvalidAuxService = "org.apache.hadoop.yarn.exceptions.InvalidAuxServiceException",
    InvalidContainer = "org.apache.hadoop.yarn.exceptions.InvalidContainerException",
    InvalidContainerRelease = "org.apache.hadoop.yarn.exceptions.InvalidContainerReleaseException",
    InvalidLabelResourceRequest = "org.apache.hadoop.yarn.exceptions.InvalidLabelResourceRequestException",
    InvalidResourceBlacklistRequest = "org.apache.hadoop.yarn.exceptions.InvalidResourceBlacklistRequestException",
    InvalidResourceRequest = "org.apache.hadoop.yarn.exceptions.InvalidResourceRequestException",
    NmNotYetReady = "org.apache.hadoop.yarn.exceptions.NMNotYetReadyException",
    ResourceNotFound = "org.apache.hadoop.yarn.exceptions.ResourceNotFoundException",
    ResourceProfilesNotEnabled = "org.apache.hadoop.yarn.exceptions.ResourceProfilesNotEnabledException",
    YarnFeatureNotEnabled = "org.apache.hadoop.yarn.exceptions.YARNFeatureNotEnabledException",
    AccessControl = "org.apache.hadoop.security.AccessControlException",
    Authorization = "org.apache.hadoop.security.authorize.AuthorizationException",
    InvalidToken = "org.apache.hadoop.security.token.SecretManager$InvalidToken",
    Sasl = "javax.security.sasl.SaslException",
    Ipc = "org.apache.hadoop.ipc.IpcException",
    Retriable = "org.apache.hadoop.ipc.RetriableException",
    RpcNoSuchMethod = "org.apache.hadoop.ipc.RpcNoSuchMethodException",
    RpcNoSuchProtocol = "org.apache.hadoop.ipc.RpcNoSuchProtocolException",
    RpcServer = "org.apache.hadoop.ipc.RpcServerException",
    Standby = "org.apache.hadoop.ipc.StandbyException",
    VersionMismatch = "org.apache.hadoop.ipc.RPC$VersionMismatch",
    InvalidProtocolBuffer = "org.apache.hadoop.thirdparty.protobuf.InvalidProtocolBufferException",
    ServiceFailed = "org.apache.hadoop.ha.ServiceFailedException",
    HealthCheckFailed = "org.apache.hadoop.ha.HealthCheckFailedException",
    Io = "java.io.IOException",
    Eof = "java.io.EOFException",
    IllegalArgument = "java.lang.IllegalArgumentException",
    UnsupportedOperation = "java.lang.UnsupportedOperationException",
}

impl Exception {
    /// The class with this full name, if it is one of ours.
    pub fn from_class_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|e| e.class_name() == name)
    }

    /// An error of this class.
    pub fn with(self, message: impl Into<String>) -> RemoteError {
        RemoteError::new(self, message)
    }
}

impl fmt::Display for Exception {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.class_name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_name_leads_back_to_its_class() {
        for &class in Exception::ALL {
            assert_eq!(Exception::from_class_name(class.class_name()), Some(class));
        }
        assert_eq!(Exception::from_class_name("YarnException"), None);
    }
}
