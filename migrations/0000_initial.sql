CREATE TABLE "api_keys" (
	"id" uuid PRIMARY KEY DEFAULT gen_random_uuid() NOT NULL,
	"team_id" text NOT NULL,
	"name" text NOT NULL,
	"hash" text NOT NULL,
	"admin" boolean NOT NULL,
	"created_at" timestamp (3) with time zone DEFAULT now() NOT NULL,
	CONSTRAINT "api_keys_hash_unique" UNIQUE("hash")
);
--> statement-breakpoint
CREATE TABLE "builds" (
	"id" uuid PRIMARY KEY DEFAULT gen_random_uuid() NOT NULL,
	"template_id" text NOT NULL,
	"status" text NOT NULL,
	"snapshot_id" text,
	"source_sandbox_id" text,
	"recipe" text,
	"cpu_count" integer NOT NULL,
	"memory_mb" integer NOT NULL,
	"disk_size_mb" integer DEFAULT 0 NOT NULL,
	"created_at" timestamp (3) with time zone DEFAULT now() NOT NULL,
	"updated_at" timestamp (3) with time zone DEFAULT now() NOT NULL,
	"finished_at" timestamp (3) with time zone
);
--> statement-breakpoint
CREATE TABLE "sandboxes" (
	"id" text PRIMARY KEY NOT NULL,
	"team_id" text NOT NULL,
	"node_id" text NOT NULL,
	"state" text NOT NULL,
	"machine_id" text NOT NULL,
	"snapshot_id" text,
	"pause_mode" text,
	"template_id" text NOT NULL,
	"alias" text,
	"parent_id" text,
	"cpu_count" integer NOT NULL,
	"memory_mb" integer NOT NULL,
	"disk_size_mb" integer NOT NULL,
	"metadata" jsonb NOT NULL,
	"network" jsonb NOT NULL,
	"access_token" text,
	"traffic_access_token" text,
	"on_timeout" text NOT NULL,
	"auto_resume" boolean NOT NULL,
	"timeout_seconds" integer NOT NULL,
	"started_at" timestamp (3) with time zone NOT NULL,
	"end_at" timestamp (3) with time zone NOT NULL,
	"end_reason" text,
	"end_detail" text,
	"events" jsonb NOT NULL,
	"idempotency_key" text,
	"request_hash" text
);
--> statement-breakpoint
CREATE TABLE "snapshots" (
	"id" text PRIMARY KEY NOT NULL,
	"manifest" jsonb NOT NULL,
	"node_id" text NOT NULL,
	"uploaded_at" timestamp (3) with time zone,
	"created_at" timestamp (3) with time zone DEFAULT now() NOT NULL
);
--> statement-breakpoint
CREATE TABLE "template_tags" (
	"template_id" text NOT NULL,
	"tag" text NOT NULL,
	"build_id" uuid NOT NULL,
	"created_at" timestamp (3) with time zone DEFAULT now() NOT NULL,
	CONSTRAINT "template_tags_template_id_tag_pk" PRIMARY KEY("template_id","tag")
);
--> statement-breakpoint
CREATE TABLE "templates" (
	"id" text PRIMARY KEY NOT NULL,
	"team_id" text NOT NULL,
	"name" text,
	"kind" text NOT NULL,
	"public" boolean DEFAULT false NOT NULL,
	"past_spawn_count" bigint DEFAULT 0 NOT NULL,
	"past_spawned_at" timestamp (3) with time zone,
	"created_at" timestamp (3) with time zone DEFAULT now() NOT NULL,
	"updated_at" timestamp (3) with time zone DEFAULT now() NOT NULL,
	CONSTRAINT "templates_name_teamId_unique" UNIQUE("name","team_id")
);
--> statement-breakpoint
ALTER TABLE "builds" ADD CONSTRAINT "builds_template_id_templates_id_fk" FOREIGN KEY ("template_id") REFERENCES "public"."templates"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "builds" ADD CONSTRAINT "builds_snapshot_id_snapshots_id_fk" FOREIGN KEY ("snapshot_id") REFERENCES "public"."snapshots"("id") ON DELETE no action ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "sandboxes" ADD CONSTRAINT "sandboxes_snapshot_id_snapshots_id_fk" FOREIGN KEY ("snapshot_id") REFERENCES "public"."snapshots"("id") ON DELETE no action ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "template_tags" ADD CONSTRAINT "template_tags_template_id_templates_id_fk" FOREIGN KEY ("template_id") REFERENCES "public"."templates"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "template_tags" ADD CONSTRAINT "template_tags_build_id_builds_id_fk" FOREIGN KEY ("build_id") REFERENCES "public"."builds"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
CREATE INDEX "builds_template_id_index" ON "builds" USING btree ("template_id");--> statement-breakpoint
CREATE INDEX "builds_snapshot_id_index" ON "builds" USING btree ("snapshot_id");--> statement-breakpoint
CREATE INDEX "sandboxes_node_id_state_end_at_index" ON "sandboxes" USING btree ("node_id","state","end_at");--> statement-breakpoint
CREATE INDEX "sandboxes_team_id_state_started_at_index" ON "sandboxes" USING btree ("team_id","state","started_at");--> statement-breakpoint
CREATE INDEX "sandboxes_snapshot_id_index" ON "sandboxes" USING btree ("snapshot_id");--> statement-breakpoint
CREATE INDEX "sandboxes_template_id_index" ON "sandboxes" USING btree ("template_id");--> statement-breakpoint
CREATE UNIQUE INDEX "sandboxes_team_id_idempotency_key_index" ON "sandboxes" USING btree ("team_id","idempotency_key") WHERE "sandboxes"."idempotency_key" is not null;--> statement-breakpoint
CREATE INDEX "template_tags_build_id_index" ON "template_tags" USING btree ("build_id");