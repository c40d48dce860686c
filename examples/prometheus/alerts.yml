# Example alerts for smr-edge. Fit the waiting times and severities to your site.
groups:
  - name: smr-edge
    rules:
      - alert: SmrEdgeDown
        expr: up{job="smr-edge"} == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "The controller does not answer."}
      - alert: SmrEdgeScanStopped
        expr: smr_scanning == 0
        for: 30s
        labels: {severity: critical}
        annotations: {summary: "The controller answers, but no cycle completes."}
      - alert: SmrEdgeScanLate
        expr: rate(smr_overruns_total[5m]) / rate(smr_cycles_total[5m]) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "More than 1 % of cycles are late."}
      - alert: SmrEdgeLinkDown
        expr: smr_link_up == 0
        for: 30s
        labels: {severity: critical}
        annotations: {summary: "Device {{ $labels.device }} gives no readings."}
      - alert: SmrEdgeChannelNotGood
        expr: smr_channel_good == 0 unless on (instance) smr_link_up == 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.channel }} has no good reading."}
      - alert: SmrEdgeJournalFailing
        expr: smr_journal_up == 0
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "The journal cannot be written."}
      - alert: SmrEdgeFallback
        expr: smr_state{state=~"run_back|shutdown"} == 1 and on (instance) smr_autonomous == 1
        labels: {severity: critical}
        annotations: {summary: "The controller commands a {{ $labels.state }}."}
      - alert: SmrEdgeFallbackAdvised
        expr: >
          smr_state{state=~"run_back|shutdown"} == 1 and on (instance) smr_autonomous == 0
          unless on (instance) smr_following == 1
        labels: {severity: critical}
        annotations: {summary: "The controller advises a {{ $labels.state }}, and writes nothing."}
      - alert: SmrEdgeLongHold
        expr: smr_state{state="hold"} == 1
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "The controller has been in a hold for half an hour."}
      - alert: SmrEdgeHighAlarm
        expr: smr_alarm_active{priority="high"} == 1
        labels: {severity: critical}
        annotations: {summary: "The alarm {{ $labels.name }} is active."}
      - alert: SmrEdgeMarginExceeded
        expr: smr_margin_status{status="exceeded"} == 1
        labels: {severity: critical}
        annotations: {summary: "The margin {{ $labels.margin }} is exceeded."}
      - alert: SmrEdgeMarginUnknown
        expr: smr_margin_status{status="unknown"} == 1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "The margin {{ $labels.margin }} cannot be computed."}
      - alert: SmrEdgeMqttBehind
        expr: smr_cycle_timestamp_seconds - smr_mqtt_sent_timestamp_seconds > 600
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "MQTT is more than ten minutes behind."}
