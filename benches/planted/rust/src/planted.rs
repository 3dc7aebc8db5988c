pub const PLANTED: &str = "none";
