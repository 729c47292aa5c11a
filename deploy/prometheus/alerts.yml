# docs/observability.md says what to do about each. They assume one instance for each Prometheus.
groups:
  - name: orbitwell-services
    rules:
      - alert: OrbitwellServiceMissing
        expr: >
          absent(orbitwell_ready{service="gateway"})
          or absent(orbitwell_ready{service="ingest"})
          or absent(orbitwell_ready{service="recall"})
          or absent(orbitwell_ready{service="gate"})
          or absent(orbitwell_ready{service="gravity-updater"})
          or absent(orbitwell_ready{service="reflection"})
          or absent(orbitwell_ready{service="dream"})
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "No replica of {{ $labels.service }} is running."}

      - alert: OrbitwellNotReady
        expr: min by (service) (orbitwell_ready) == 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "A replica of {{ $labels.service }} is running and not ready."}

      - alert: OrbitwellRestarting
        expr: max by (process) (changes(orbitwell_process_start_time_seconds[30m])) >= 3
        labels: {severity: warning}
        annotations: {summary: "The {{ $labels.process }} process keeps restarting."}

      - alert: OrbitwellProjectionStuck
        expr: max by (service) (orbitwell_projection_lag_events > 0 and changes(orbitwell_projection_position[2m]) == 0)
        for: 3m
        labels: {severity: critical}
        annotations: {summary: "The projection of {{ $labels.service }} is behind the log and not moving."}

      - alert: OrbitwellProjectionBehind
        expr: max by (service) (orbitwell_projection_lag_events) > 1000
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "The projection of {{ $labels.service }} stays over 1,000 events behind."}

      - alert: OrbitwellPartitionsUnheld
        expr: sum by (service) (orbitwell_partitions_held) < 32
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Some partitions of {{ $labels.service }} have no writer."}

      - alert: OrbitwellReactorFailing
        expr: sum by (service, reactor) (increase(orbitwell_reactions_total{outcome!~"ok|cancelled"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "The {{ $labels.reactor }} reactor of {{ $labels.service }} keeps failing."}

      - alert: OrbitwellFault
        expr: sum(increase(orbitwell_faults_total[15m])) > 0
        labels: {severity: warning}
        annotations: {summary: "A process met an error that it has no answer for."}

      - alert: OrbitwellDiskFull
        # The second half finds a series that has only just appeared, and so shows no increase.
        expr: >
          sum(
            increase(orbitwell_requests_total{outcome="disk_full"}[15m]) > 0
            or (orbitwell_requests_total{outcome="disk_full"} unless orbitwell_requests_total offset 15m)
          )
        labels: {severity: critical}
        annotations: {summary: "Writes are refused for want of disk space."}

  - name: orbitwell-requests
    rules:
      - alert: OrbitwellErrors
        # The chat routes pass on their providers' statuses, and have an alert of their own.
        expr: >
          sum(rate(orbitwell_http_requests_total{status=~"5..", route!~"[A-Z]+ /v1/.*"}[5m]))
          / sum(rate(orbitwell_http_requests_total{route!~"[A-Z]+ /v1/.*"}[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Over 5% of requests fail."}

      - alert: OrbitwellOverloaded
        expr: sum by (service, queue) (rate(orbitwell_refusals_total[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The {{ $labels.queue }} queue of {{ $labels.service }} keeps refusing requests."}

      - alert: OrbitwellSlowRecall
        expr: >
          histogram_quantile(0.95, sum by (le, request) (
            rate(orbitwell_request_seconds_bucket{request=~"Recall|Ambient"}[10m])
          )) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "One {{ $labels.request }} in twenty takes over half a second."}

      - alert: OrbitwellProviderFailing
        expr: >
          sum by (upstream) (rate(orbitwell_provider_calls_total{outcome!~"completed|client_disconnected"}[15m]))
          / sum by (upstream) (rate(orbitwell_provider_calls_total[15m])) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "Over a quarter of the calls to {{ $labels.upstream }} fail."}

  - name: orbitwell-memory
    rules:
      - alert: OrbitwellMemoryOmitted
        expr: sum by (step) (increase(orbitwell_omissions_total{step!="record"}[15m])) >= 3
        labels: {severity: warning}
        annotations: {summary: "Chats or recalls go on without the step `{{ $labels.step }}`."}

      - alert: OrbitwellChatRecordsLost
        expr: sum(increase(orbitwell_omissions_total{step="record"}[1h])) > 0
        labels: {severity: critical}
        annotations: {summary: "The gateway gave up recording part of a chat."}

      - alert: OrbitwellGateSilent
        expr: >
          sum(increase(orbitwell_gate_decisions_total{route!="filler"}[6h])) > 200
          unless sum(increase(orbitwell_gate_decisions_total{reason="admitted"}[6h])) > 0
        for: 30m
        labels: {severity: info}
        annotations: {summary: "The gate has admitted nothing for over 200 prompts."}

      - alert: OrbitwellWrongMemories
        expr: >
          sum(increase(orbitwell_field_feedback_total{verdict="wrong"}[6h])) > 20
          > sum(increase(orbitwell_field_feedback_total{verdict!="wrong"}[6h]))
        for: 30m
        labels: {severity: info}
        annotations: {summary: "More hits are marked wrong than used."}

      - alert: OrbitwellFieldHubs
        expr: >
          sum(increase(orbitwell_field_mass_count[6h])) > 200
          > 2 * sum(increase(orbitwell_field_mass_bucket{le="30.0"}[6h]))
        for: 30m
        labels: {severity: info}
        annotations: {summary: "Most of what recall reaches is near the ceiling of mass."}
