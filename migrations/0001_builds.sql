CREATE TABLE "build_cache" (
	"team_id" text NOT NULL,
	"key" text NOT NULL,
	"snapshot_id" text NOT NULL,
	"template_id" text,
	"used_at" timestamp (3) with time zone DEFAULT now() NOT NULL,
	CONSTRAINT "build_cache_key_team_id_pk" PRIMARY KEY("key","team_id")
);
--> statement-breakpoint
CREATE TABLE "build_logs" (
	"build_id" uuid NOT NULL,
	"position" integer NOT NULL,
	"logged_at" timestamp (3) with time zone NOT NULL,
	"level" text NOT NULL,
	"step" text NOT NULL,
	"message" text NOT NULL,
	CONSTRAINT "build_logs_build_id_position_pk" PRIMARY KEY("build_id","position")
);
--> statement-breakpoint
CREATE TABLE "build_runs" (
	"build_id" uuid PRIMARY KEY NOT NULL,
	"node_id" text,
	"tags" text[] NOT NULL,
	"min_free_disk_mb" integer DEFAULT 0 NOT NULL,
	"startup" jsonb,
	"failure" jsonb
);
--> statement-breakpoint
ALTER TABLE "build_cache" ADD CONSTRAINT "build_cache_snapshot_id_snapshots_id_fk" FOREIGN KEY ("snapshot_id") REFERENCES "public"."snapshots"("id") ON DELETE no action ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "build_cache" ADD CONSTRAINT "build_cache_template_id_templates_id_fk" FOREIGN KEY ("template_id") REFERENCES "public"."templates"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "build_logs" ADD CONSTRAINT "build_logs_build_id_builds_id_fk" FOREIGN KEY ("build_id") REFERENCES "public"."builds"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "build_runs" ADD CONSTRAINT "build_runs_build_id_builds_id_fk" FOREIGN KEY ("build_id") REFERENCES "public"."builds"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
CREATE INDEX "build_cache_snapshot_id_index" ON "build_cache" USING btree ("snapshot_id");--> statement-breakpoint
CREATE INDEX "build_cache_template_id_index" ON "build_cache" USING btree ("template_id");