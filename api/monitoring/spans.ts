/** Sends each request to OpenTelemetry as a span, with a child for each phase. The standard `OTEL_` variables apply. */
import { defaultTextMapGetter, ROOT_CONTEXT, SpanKind, SpanStatusCode, trace as tracing } from "@opentelemetry/api";
import { W3CTraceContextPropagator } from "@opentelemetry/core";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-proto";
import { detectResources, envDetector, resourceFromAttributes } from "@opentelemetry/resources";
import { BasicTracerProvider, BatchSpanProcessor } from "@opentelemetry/sdk-trace-base";
import type { Trace } from "../../vmm/sys/trace.ts";

export interface AnsweredRequest {
  /** A method and a route. */
  operation: string;
  status: number;
  durationMs: number;
  trace: Trace;
  /** The client's header, which makes the span a part of its trace. */
  traceparent?: string;
}

export class SpanExporter implements AsyncDisposable {
  readonly #provider: BasicTracerProvider;

  constructor(nodeId: string) {
    const resource = resourceFromAttributes({ "service.name": "brood", "service.instance.id": nodeId })
      .merge(detectResources({ detectors: [envDetector] }));
    this.#provider = new BasicTracerProvider({
      resource,
      spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())],
    });
  }

  add({ operation, status, durationMs, trace, traceparent }: AnsweredRequest): void {
    const tracer = this.#provider.getTracer("brood");
    const startTime = Date.now() - (performance.now() - trace.startedMs);
    const attributes = {
      "http.response.status_code": status,
      "brood.request_id": trace.requestId,
      "brood.team": trace.caller?.teamId,
    };
    const clients = new W3CTraceContextPropagator().extract(ROOT_CONTEXT, { traceparent }, defaultTextMapGetter);
    const span = tracer.startSpan(operation, { kind: SpanKind.SERVER, startTime, attributes }, clients);
    if (status >= 500) span.setStatus({ code: SpanStatusCode.ERROR });
    let time = startTime;
    for (const [phase, ms] of trace.phasesMs) {
      tracer.startSpan(phase, { startTime: time }, tracing.setSpan(clients, span)).end(time += ms);
    }
    span.end(startTime + durationMs);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.#provider.shutdown().catch(() => {});
  }
}
