//! Phase timers and counters for use inside an inference engine.
