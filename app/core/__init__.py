"""What every layer shares: URLs and ids, the records that stages pass on, states, reasons and settings. No I/O."""
