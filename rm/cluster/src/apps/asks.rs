//! Checking asks, and turning them into the scheduler's rows.

use ryarn_scheduler::{PartitionKey, ResourceRequest};

use crate::{Ask, AskKey, CallError, Cluster, Resource, Submission};

impl Cluster {
    /// Validates a row against the largest container allowed, and rounds its size.
    #[inline]
    pub(super) fn check_ask(
        &self,
        ask: Ask,
        maximum: &Resource,
        cap: &Resource,
    ) -> Result<ResourceRequest, CallError> {
        let Ask {
            key,
            place,
            size,
            count,
            relax_locality,
            label,
        } = ask;
        if let Some(label) = label {
            return Err(CallError::InvalidLabel(label));
        }
        if !(Resource::ZERO.fits_in(size) && size.fits_in(*maximum)) {
            let [size, maximum] = [size, *maximum].map(|r| self.settings.resource_types.format(r));
            return Err(CallError::InvalidAsk(format!(
                "{size} is negative, or greater than the maximum allowed allocation {maximum}, \
                 which the configuration and the largest node set"
            )));
        }
        let size = self.scheduler.normalize(&size, cap);
        Ok(ResourceRequest {
            key,
            place,
            size,
            count,
            relax_locality,
            partition: PartitionKey::DEFAULT,
        })
    }

    /// The rows for one AM container: all of the `*` row's size, at priority 0.
    pub(super) fn check_am_asks(
        &self,
        submission: &Submission,
        maximum: &Resource,
    ) -> Result<Vec<ResourceRequest>, CallError> {
        let Some(asks) = &submission.am_asks else {
            return Ok(Vec::new());
        };
        let mut anywhere = asks.iter().filter(|ask| ask.place.is_none());
        let (Some(any), None) = (anywhere.next(), anywhere.next()) else {
            return Err(CallError::InvalidAsk(
                "the AM needs a size, or exactly one request for *".into(),
            ));
        };
        let key = AskKey {
            priority: 0,
            request_id: any.key.request_id,
        };
        let default_label = submission.label.clone().filter(|label| !label.is_empty());
        let check = |ask: &Ask| {
            let label = ask.label.clone().or_else(|| default_label.clone());
            self.check_ask(
                Ask {
                    key,
                    size: any.size,
                    count: 1,
                    label,
                    ..ask.clone()
                },
                maximum,
                maximum,
            )
        };
        asks.iter().map(check).collect()
    }
}
