# The settings for compose.yaml, which supplies the address, the tokens and Kafka. `oxycline init` shows every key.
# Changes to sites take effect when you save.
version: 1

sites:
  site:
    tasks: [profile, oxygen-forecast]
