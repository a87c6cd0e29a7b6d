CREATE SEQUENCE "public"."event_positions" INCREMENT BY 1 MINVALUE 1 MAXVALUE 9223372036854775807 START WITH 1 CACHE 1;--> statement-breakpoint
CREATE TABLE "deliveries" (
	"webhook_id" text NOT NULL,
	"event_serial" bigint NOT NULL,
	"attempts" jsonb DEFAULT '[]'::jsonb NOT NULL,
	"due_at" timestamp (3) with time zone DEFAULT now(),
	CONSTRAINT "deliveries_webhook_id_event_serial_pk" PRIMARY KEY("webhook_id","event_serial")
);
--> statement-breakpoint
CREATE TABLE "events" (
	"serial" bigserial PRIMARY KEY NOT NULL,
	"position" bigint,
	"id" uuid DEFAULT gen_random_uuid() NOT NULL,
	"at" timestamp (3) with time zone DEFAULT clock_timestamp() NOT NULL,
	"type" text NOT NULL,
	"data" jsonb NOT NULL,
	"team_id" text,
	"sandbox_id" text,
	"sandbox" jsonb
);
--> statement-breakpoint
CREATE TABLE "sandbox_usage" (
	"sandbox_id" text PRIMARY KEY NOT NULL,
	"samples" jsonb NOT NULL
);
--> statement-breakpoint
CREATE TABLE "sessions" (
	"hash" text PRIMARY KEY NOT NULL,
	"key_id" uuid,
	"is_link" boolean NOT NULL,
	"expires_at" timestamp (3) with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "team_usage" (
	"team_id" text NOT NULL,
	"at" timestamp (3) with time zone NOT NULL,
	"is_day" boolean DEFAULT false NOT NULL,
	"peak_sandboxes" integer NOT NULL,
	"starts" integer NOT NULL,
	"vcpu_seconds" double precision NOT NULL,
	"gib_seconds" double precision NOT NULL,
	CONSTRAINT "team_usage_team_id_is_day_at_pk" PRIMARY KEY("team_id","is_day","at")
);
--> statement-breakpoint
CREATE TABLE "teams" (
	"id" text PRIMARY KEY NOT NULL,
	"quotas" jsonb DEFAULT '{}'::jsonb NOT NULL,
	"stored_bytes" bigint DEFAULT 0 NOT NULL,
	"request_second" bigint DEFAULT 0 NOT NULL,
	"request_count" bigint DEFAULT 0 NOT NULL
);
--> statement-breakpoint
CREATE TABLE "webhooks" (
	"id" text PRIMARY KEY NOT NULL,
	"team_id" text NOT NULL,
	"name" text NOT NULL,
	"url" text NOT NULL,
	"events" text[] NOT NULL,
	"signature_secret" text NOT NULL,
	"enabled" boolean DEFAULT true NOT NULL,
	"created_at" timestamp (3) with time zone DEFAULT now() NOT NULL
);
--> statement-breakpoint
ALTER TABLE "builds" ADD COLUMN "max_cpu_count" integer;--> statement-breakpoint
ALTER TABLE "builds" ADD COLUMN "max_memory_mb" integer;--> statement-breakpoint
ALTER TABLE "sandboxes" ADD COLUMN "source_id" text;--> statement-breakpoint
ALTER TABLE "sandboxes" ADD COLUMN "build_id" uuid;--> statement-breakpoint
ALTER TABLE "sandboxes" ADD COLUMN "max_cpu_count" integer;--> statement-breakpoint
ALTER TABLE "sandboxes" ADD COLUMN "max_memory_mb" integer;--> statement-breakpoint
ALTER TABLE "sandboxes" ADD COLUMN "idle_timeout_seconds" integer;--> statement-breakpoint
ALTER TABLE "sandboxes" ADD COLUMN "asleep_until" timestamp (3) with time zone;--> statement-breakpoint
ALTER TABLE "sandboxes" ADD COLUMN "retention_seconds" bigint;--> statement-breakpoint
ALTER TABLE "sandboxes" ADD COLUMN "retention_set_at" timestamp (3) with time zone;--> statement-breakpoint
ALTER TABLE "sandboxes" ADD COLUMN "resumed_at" timestamp (3) with time zone;--> statement-breakpoint
ALTER TABLE "snapshots" ADD COLUMN "layer_bytes" jsonb;--> statement-breakpoint
ALTER TABLE "deliveries" ADD CONSTRAINT "deliveries_webhook_id_webhooks_id_fk" FOREIGN KEY ("webhook_id") REFERENCES "public"."webhooks"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "deliveries" ADD CONSTRAINT "deliveries_event_serial_events_serial_fk" FOREIGN KEY ("event_serial") REFERENCES "public"."events"("serial") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "sandbox_usage" ADD CONSTRAINT "sandbox_usage_sandbox_id_sandboxes_id_fk" FOREIGN KEY ("sandbox_id") REFERENCES "public"."sandboxes"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "sessions" ADD CONSTRAINT "sessions_key_id_api_keys_id_fk" FOREIGN KEY ("key_id") REFERENCES "public"."api_keys"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
CREATE INDEX "deliveries_event_serial_index" ON "deliveries" USING btree ("event_serial");--> statement-breakpoint
CREATE INDEX "deliveries_webhook_id_due_at_index" ON "deliveries" USING btree ("webhook_id","due_at") WHERE "deliveries"."due_at" is not null;--> statement-breakpoint
CREATE INDEX "events_position_index" ON "events" USING btree ("position") WHERE "events"."position" is not null;--> statement-breakpoint
CREATE INDEX "events_unplaced_index" ON "events" USING btree ("serial") WHERE "events"."position" is null;--> statement-breakpoint
CREATE INDEX "events_team_id_serial_index" ON "events" USING btree ("team_id","serial");--> statement-breakpoint
CREATE INDEX "events_sandbox_id_index" ON "events" USING btree ("sandbox_id");--> statement-breakpoint
CREATE INDEX "events_at_index" ON "events" USING btree ("at");--> statement-breakpoint
CREATE INDEX "sessions_key_id_index" ON "sessions" USING btree ("key_id");--> statement-breakpoint
CREATE INDEX "webhooks_team_id_index" ON "webhooks" USING btree ("team_id");--> statement-breakpoint
CREATE INDEX "builds_source_sandbox_id_index" ON "builds" USING btree ("source_sandbox_id");--> statement-breakpoint
CREATE INDEX "sandboxes_asleep_until_index" ON "sandboxes" USING btree ("asleep_until") WHERE "sandboxes"."asleep_until" is not null;--> statement-breakpoint
CREATE INDEX "sandboxes_retained_index" ON "sandboxes" USING btree ("end_at") WHERE "sandboxes"."state" = 'paused' and "sandboxes"."retention_seconds" is not null;--> statement-breakpoint
CREATE INDEX "sandboxes_source_id_index" ON "sandboxes" USING btree ("source_id") WHERE "sandboxes"."source_id" is not null;--> statement-breakpoint
CREATE INDEX "snapshots_unmeasured_index" ON "snapshots" USING btree ("node_id") WHERE "snapshots"."layer_bytes" is null;--> statement-breakpoint
UPDATE "sandboxes" SET "source_id" = "parent_id" WHERE "parent_id" IS NOT NULL;
