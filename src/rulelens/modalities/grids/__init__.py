"""What signals, volumes and many-band images share: channels that lie over a grid."""
