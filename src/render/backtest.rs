//! A backtest as text.
