//! Where REST differs from stock's. `docs/rest.md` has the same list.

use crate::fixture::Exception::{self, Field, Value};

pub const EXCEPTIONS: &[Exception] = &[
    Value(
        r"/(elapsedTime|remainingTimeInSeconds|memorySeconds|vcoreSeconds|expiryTime|dateTime|lastHealthUpdate)$|/resourceSecondsMap/entry.*/value$",
        "a time",
    ),
    Value(r"/\w+(BuildVersion|BuiltOn)$", "it names ryarn's build"),
    Value(r"/(message|diagnostics?|diagnosticsInfo)$", "the wording is our own"),
    Field(r"/RemoteException/message$", "ryarn always says why"),
    Value(
        r"/resourceInformation\[\S+\]/m..imumAllocation$",
        "stock's depend on where a Java object came from",
    ),
    Field(r"/health/lastRunDetails", "a heartbeat's counts are not kept"),
];
