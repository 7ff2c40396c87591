# What is published and what is assumed: docs/firmtape.md.
providers:
  firmtape_dataset:
    description: FirmTape's whole archive, for holders of the DATASET licence
    url: https://firmtape.com
    auth: {bearer: "${FIRMTAPE_DATASET_KEY}"}
    errors:
      - {status: 200, field: error, code: invalid_input}
    operations:
      session:
        description: The file of the session on this day. Save it with the option download
        get: unknown
        arguments: {day: {description: As YYYY-MM-DD, required: true}}
        cache: {keep: forever, if_past: day, zone: America/New_York, otherwise: never}
