//! fake_sysfs
