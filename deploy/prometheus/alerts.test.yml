# promtool test rules deploy/prometheus/alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a service is missing once its last replica has gone
    interval: 1m
    input_series:
      - {series: 'orbitwell_ready{service="gateway"}', values: 1x30}
      - {series: 'orbitwell_ready{service="ingest"}', values: 1x30}
      - {series: 'orbitwell_ready{service="gravity-updater"}', values: 1x30}
      - {series: 'orbitwell_ready{service="reflection"}', values: 1x30}
      - {series: 'orbitwell_ready{service="dream"}', values: 1x30}
      - {series: 'orbitwell_ready{service="recall", instance="a"}', values: 1x5 stale}
      - {series: 'orbitwell_ready{service="gate", instance="a"}', values: 1x5 stale}
      - {series: 'orbitwell_ready{service="gate", instance="b"}', values: 1x30}
    alert_rule_test:
      - {eval_time: 9m, alertname: OrbitwellServiceMissing, exp_alerts: []}
      - eval_time: 12m
        alertname: OrbitwellServiceMissing
        exp_alerts:
          - exp_labels: {severity: critical, service: recall}
            exp_annotations: {summary: "No replica of recall is running."}

  - name: one replica that stays unready is reported, and a slow start is not
    interval: 1m
    input_series:
      - {series: 'orbitwell_ready{service="recall", instance="a"}', values: 1x30}
      - {series: 'orbitwell_ready{service="recall", instance="b"}', values: 0x30}
      - {series: 'orbitwell_ready{service="gate"}', values: 0x7 1x23}
    alert_rule_test:
      - {eval_time: 9m, alertname: OrbitwellNotReady, exp_alerts: []}
      - eval_time: 11m
        alertname: OrbitwellNotReady
        exp_alerts:
          - exp_labels: {severity: warning, service: recall}
            exp_annotations: {summary: "A replica of recall is running and not ready."}

  - name: three restarts are reported, and one is not
    interval: 1m
    input_series:
      - {series: 'orbitwell_process_start_time_seconds{process="dream"}', values: 1x4 2x4 3x4 4x20}
      - {series: 'orbitwell_process_start_time_seconds{process="gate"}', values: 1x4 2x30}
    alert_rule_test:
      - {eval_time: 12m, alertname: OrbitwellRestarting, exp_alerts: []}
      - eval_time: 16m
        alertname: OrbitwellRestarting
        exp_alerts:
          - exp_labels: {severity: warning, process: dream}
            exp_annotations: {summary: "The dream process keeps restarting."}

  - name: a projection is stuck if it is behind and still, not if it is idle or busy
    interval: 30s
    input_series:
      - {series: 'orbitwell_projection_lag_events{service="gate"}', values: 3x30}
      - {series: 'orbitwell_projection_position{service="gate"}', values: 70x30}
      - {series: 'orbitwell_projection_lag_events{service="dream"}', values: 0x30}
      - {series: 'orbitwell_projection_position{service="dream"}', values: 73x30}
      - {series: 'orbitwell_projection_lag_events{service="recall"}', values: 3x30}
      - {series: 'orbitwell_projection_position{service="recall"}', values: 0+2x30}
    alert_rule_test:
      - {eval_time: 2m, alertname: OrbitwellProjectionStuck, exp_alerts: []}
      - eval_time: 6m
        alertname: OrbitwellProjectionStuck
        exp_alerts:
          - exp_labels: {severity: critical, service: gate}
            exp_annotations: {summary: "The projection of gate is behind the log and not moving."}

  - name: lag that lasts is reported, and a replay that catches up is not
    interval: 1m
    input_series:
      - {series: 'orbitwell_projection_lag_events{service="recall"}', values: 2000+10x30}
      - {series: 'orbitwell_projection_lag_events{service="gate"}', values: 9000-1000x9 0x20}
    alert_rule_test:
      - {eval_time: 14m, alertname: OrbitwellProjectionBehind, exp_alerts: []}
      - eval_time: 16m
        alertname: OrbitwellProjectionBehind
        exp_alerts:
          - exp_labels: {severity: warning, service: recall}
            exp_annotations: {summary: "The projection of recall stays over 1,000 events behind."}

  - name: partitions are counted over replicas
    interval: 1m
    input_series:
      - {series: 'orbitwell_partitions_held{service="ingest", instance="a"}', values: 16x30}
      - {series: 'orbitwell_partitions_held{service="ingest", instance="b"}', values: 16x9 0x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: OrbitwellPartitionsUnheld, exp_alerts: []}
      - eval_time: 16m
        alertname: OrbitwellPartitionsUnheld
        exp_alerts:
          - exp_labels: {severity: critical, service: ingest}
            exp_annotations: {summary: "Some partitions of ingest have no writer."}

  - name: a reactor that keeps failing is reported, and one that recovers is not
    interval: 1m
    input_series:
      - {series: 'orbitwell_reactions_total{service="ingest", reactor="embed", outcome="unavailable"}', values: 0+7x30}
      - {series: 'orbitwell_reactions_total{service="ingest", reactor="erase", outcome="unavailable"}', values: 0 4 8x28}
      - {series: 'orbitwell_reactions_total{service="gate", reactor="refit", outcome="ok"}', values: 0+7x30}
    alert_rule_test:
      - {eval_time: 14m, alertname: OrbitwellReactorFailing, exp_alerts: []}
      - eval_time: 17m
        alertname: OrbitwellReactorFailing
        exp_alerts:
          - exp_labels: {severity: warning, service: ingest, reactor: embed}
            exp_annotations: {summary: "The embed reactor of ingest keeps failing."}

  - name: a single fault is reported for a while
    interval: 1m
    input_series:
      - {series: 'orbitwell_faults_total', values: 0x9 1x30}
    alert_rule_test:
      - {eval_time: 9m, alertname: OrbitwellFault, exp_alerts: []}
      - eval_time: 11m
        alertname: OrbitwellFault
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "A process met an error that it has no answer for."}
      - {eval_time: 30m, alertname: OrbitwellFault, exp_alerts: []}

  - name: a full disk is reported from its first refusal, and while refusals go on
    interval: 1m
    input_series:
      - {series: 'orbitwell_requests_total{outcome="ok"}', values: 0+5x60}
      - {series: 'orbitwell_requests_total{outcome="disk_full"}', values: _x20 1x20 2x20}
    alert_rule_test:
      - {eval_time: 19m, alertname: OrbitwellDiskFull, exp_alerts: []}
      - eval_time: 21m
        alertname: OrbitwellDiskFull
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "Writes are refused for want of disk space."}
      - {eval_time: 38m, alertname: OrbitwellDiskFull, exp_alerts: []}
      - eval_time: 43m
        alertname: OrbitwellDiskFull
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "Writes are refused for want of disk space."}

  - name: our failures count, and neither a provider's nor a caller's do
    interval: 1m
    input_series:
      - {series: 'orbitwell_http_requests_total{route="POST /api/v1/spaces/{space}/memories", status="200"}', values: 0+50x40}
      - {series: 'orbitwell_http_requests_total{route="POST /api/v1/spaces/{space}/memories", status="422"}', values: 0+50x40}
      - {series: 'orbitwell_http_requests_total{route="POST /v1/messages", status="502"}', values: 0+50x40}
      - {series: 'orbitwell_http_requests_total{route="POST /api/v1/spaces/{space}/memories", status="503"}', values: 0x19 20+20x20}
    alert_rule_test:
      - {eval_time: 19m, alertname: OrbitwellErrors, exp_alerts: []}
      - eval_time: 30m
        alertname: OrbitwellErrors
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "Over 5% of requests fail."}

  - name: refusals that go on are reported, and one burst is not
    interval: 30s
    input_series:
      - {series: 'orbitwell_refusals_total{service="recall", queue="requests"}', values: 0+3x30}
      - {series: 'orbitwell_refusals_total{service="gateway", queue="api"}', values: 0 0 900x28}
    alert_rule_test:
      - {eval_time: 4m, alertname: OrbitwellOverloaded, exp_alerts: []}
      - eval_time: 6m
        alertname: OrbitwellOverloaded
        exp_alerts:
          - exp_labels: {severity: warning, service: recall, queue: requests}
            exp_annotations: {summary: "The requests queue of recall keeps refusing requests."}

  - name: a slow tail is reported for the request that has it
    interval: 1m
    input_series:
      - {series: 'orbitwell_request_seconds_bucket{request="Ambient", le="0.5"}', values: 0+80x30}
      - {series: 'orbitwell_request_seconds_bucket{request="Ambient", le="1.0"}', values: 0+100x30}
      - {series: 'orbitwell_request_seconds_bucket{request="Ambient", le="+Inf"}', values: 0+100x30}
      - {series: 'orbitwell_request_seconds_bucket{request="Recall", le="0.5"}', values: 0+99x30}
      - {series: 'orbitwell_request_seconds_bucket{request="Recall", le="1.0"}', values: 0+100x30}
      - {series: 'orbitwell_request_seconds_bucket{request="Recall", le="+Inf"}', values: 0+100x30}
    alert_rule_test:
      - {eval_time: 14m, alertname: OrbitwellSlowRecall, exp_alerts: []}
      - eval_time: 17m
        alertname: OrbitwellSlowRecall
        exp_alerts:
          - exp_labels: {severity: warning, request: Ambient}
            exp_annotations: {summary: "One Ambient in twenty takes over half a second."}

  - name: a client that leaves is no failure of its provider
    interval: 1m
    input_series:
      - {series: 'orbitwell_provider_calls_total{upstream="first", outcome="completed"}', values: 0+2x30}
      - {series: 'orbitwell_provider_calls_total{upstream="first", outcome="status_500"}', values: 0+2x30}
      - {series: 'orbitwell_provider_calls_total{upstream="second", outcome="completed"}', values: 0+2x30}
      - {series: 'orbitwell_provider_calls_total{upstream="second", outcome="client_disconnected"}', values: 0+2x30}
    alert_rule_test:
      - {eval_time: 14m, alertname: OrbitwellProviderFailing, exp_alerts: []}
      - eval_time: 17m
        alertname: OrbitwellProviderFailing
        exp_alerts:
          - exp_labels: {severity: warning, upstream: first}
            exp_annotations: {summary: "Over a quarter of the calls to first fail."}

  - name: repeated omissions are reported, and one is not
    interval: 1m
    input_series:
      - {series: 'orbitwell_omissions_total{step="recall", cause="timeout"}', values: 0x15 1x4 2+1x10}
      - {series: 'orbitwell_omissions_total{step="record", cause="abandoned"}', values: 0+1x30}
    alert_rule_test:
      - {eval_time: 19m, alertname: OrbitwellMemoryOmitted, exp_alerts: []}
      - eval_time: 25m
        alertname: OrbitwellMemoryOmitted
        exp_alerts:
          - exp_labels: {severity: warning, step: recall}
            exp_annotations: {summary: "Chats or recalls go on without the step `recall`."}

  - name: one lost record is reported
    interval: 1m
    input_series:
      - {series: 'orbitwell_omissions_total{step="record", cause="abandoned"}', values: 0x9 1x10}
      - {series: 'orbitwell_omissions_total{step="recall", cause="timeout"}', values: 0+1x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: OrbitwellChatRecordsLost, exp_alerts: []}
      - eval_time: 11m
        alertname: OrbitwellChatRecordsLost
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "The gateway gave up recording part of a chat."}

  - name: a gate that never speaks is reported, until it does
    interval: 1m
    input_series:
      - {series: 'orbitwell_gate_decisions_total{route="filler", reason="filler"}', values: 0+50x120}
      - {series: 'orbitwell_gate_decisions_total{route="search", reason="no_candidates"}', values: 0+5x120}
      - {series: 'orbitwell_gate_decisions_total{route="search", reason="admitted"}', values: 0x99 1x20}
    alert_rule_test:
      - {eval_time: 50m, alertname: OrbitwellGateSilent, exp_alerts: []}
      - eval_time: 90m
        alertname: OrbitwellGateSilent
        exp_alerts:
          - exp_labels: {severity: info}
            exp_annotations: {summary: "The gate has admitted nothing for over 200 prompts."}
      - {eval_time: 110m, alertname: OrbitwellGateSilent, exp_alerts: []}

  - name: more wrong than used is reported, until use overtakes it
    interval: 1m
    input_series:
      - {series: 'orbitwell_field_feedback_total{verdict="wrong"}', values: 0+1x120}
      - {series: 'orbitwell_field_feedback_total{verdict="used"}', values: 0x69 10+10x50}
    alert_rule_test:
      - {eval_time: 40m, alertname: OrbitwellWrongMemories, exp_alerts: []}
      - eval_time: 60m
        alertname: OrbitwellWrongMemories
        exp_alerts:
          - exp_labels: {severity: info}
            exp_annotations: {summary: "More hits are marked wrong than used."}
      - {eval_time: 100m, alertname: OrbitwellWrongMemories, exp_alerts: []}

  - name: hubs are reported once most steps reach them
    interval: 1m
    input_series:
      - {series: 'orbitwell_field_mass_count', values: 0+10x180}
      - {series: 'orbitwell_field_mass_bucket{le="30.0"}', values: 0+10x50 500x129}
    alert_rule_test:
      - {eval_time: 90m, alertname: OrbitwellFieldHubs, exp_alerts: []}
      - eval_time: 150m
        alertname: OrbitwellFieldHubs
        exp_alerts:
          - exp_labels: {severity: info}
            exp_annotations: {summary: "Most of what recall reaches is near the ceiling of mass."}
