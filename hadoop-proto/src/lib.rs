//! YARN's messages, Hadoop IPC, SASL and tokens.
