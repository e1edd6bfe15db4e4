# Oxycline on one machine, with Kafka, Prometheus and Grafana. From this folder:
#   for name in WRITER_TOKEN READER_TOKEN GRAFANA_PASSWORD; do echo "$name=$(openssl rand -hex 24)"; done > .env
#   docker compose up --detach --build
name: oxycline

x-hardened: &hardened
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local} # rotated, which the default is not

services:
  oxycline:
    <<: *hardened
    build: {context: .., dockerfile: docker/Dockerfile, target: trainer}
    command: [run, /etc/oxycline/oxycline.yaml]
    environment:
      OXYCLINE_HTTP__HOST: 0.0.0.0
      OXYCLINE_HTTP__WRITER_TOKEN: ${WRITER_TOKEN:?write .env as the top of compose.yaml shows}
      OXYCLINE_HTTP__READER_TOKEN: ${READER_TOKEN:?write .env as the top of compose.yaml shows}
      OXYCLINE_KAFKA__BOOTSTRAP_SERVERS: kafka:9092
    # For providers' passwords and contacts' addresses, as OXYCLINE_SECTION__KEY=value.
    env_file: [{path: secrets.env, required: false}]
    # Set LISTEN=0.0.0.0 in .env to let buoys in.
    ports: ["${LISTEN:-127.0.0.1}:8470:8470"]
    read_only: true
    tmpfs: [/tmp]
    volumes:
      # The folder, since an editor replaces the file and a mounted file would keep the old one.
      - ./settings:/etc/oxycline:ro
      - oxycline:/var/lib/oxycline
    networks: [default, kafka]
    depends_on: [kafka]
    stop_grace_period: 30s

  kafka:
    <<: *hardened
    image: apache/kafka:4.4.0
    environment:
      # Setting one property discards all the image's defaults, so each is stated.
      CLUSTER_ID: b3h5Y2xpbmUtY29tcG9zZQ
      KAFKA_HEAP_OPTS: -Xms512m -Xmx512m
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: CLIENT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: CLIENT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CLIENT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_INTER_BROKER_LISTENER_NAME: CLIENT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: "4"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_LOG_CLEANER_DEDUPE_BUFFER_SIZE: "16777216"
    volumes: ["kafka:/var/lib/kafka/data"]
    # It asks for no password, so only Oxycline shares its network.
    networks: [kafka]
    stop_grace_period: 60s

  prometheus:
    <<: *hardened
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=30d
    ports: ["127.0.0.1:9090:9090"]
    secrets: [reader-token]
    volumes:
      - ./prometheus/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./prometheus/rules.yml:/etc/prometheus/rules.yml:ro
      - prometheus:/prometheus

  grafana:
    <<: *hardened
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?write .env as the top of compose.yaml shows}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/oxycline-water.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana

secrets:
  reader-token: {environment: READER_TOKEN}

networks:
  kafka: {internal: true}

volumes:
  oxycline:
  kafka:
  prometheus:
  grafana:
