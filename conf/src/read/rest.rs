//! The keys of REST.

use super::reader::Reader;
use crate::RestSettings;

pub(super) fn read(reader: &mut Reader<'_>) -> RestSettings {
    let default = RestSettings::default();
    RestSettings {
        accepts_submissions: reader
            .flag("yarn.webapp.enable-rest-app-submissions")
            .unwrap_or(default.accepts_submissions),
        filter_by_user: reader
            .flag("yarn.webapp.filter-entity-list-by-user")
            .unwrap_or(default.filter_by_user),
        // These are only shown, so a reference that is not defined must not stop the start.
        cluster_id: reader.text("yarn.resourcemanager.cluster-id").filter(|id| !id.is_empty()),
        log_server_url: reader.text("yarn.log.server.url").filter(|url| !url.is_empty()),
    }
}
