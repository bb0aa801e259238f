"""What rules test in signals, volumes and many-band images: channels that lie over a grid."""
