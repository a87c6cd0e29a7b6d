ALTER TABLE "build_runs" ADD COLUMN "started_at" timestamp (3) with time zone;--> statement-breakpoint
ALTER TABLE "builds" ADD COLUMN "envd_version" text DEFAULT '0.6.13' NOT NULL;--> statement-breakpoint
ALTER TABLE "sandboxes" ADD COLUMN "saved_at" timestamp (3) with time zone;--> statement-breakpoint
ALTER TABLE "sandboxes" ADD COLUMN "reverted_at" timestamp (3) with time zone;--> statement-breakpoint
ALTER TABLE "sandboxes" ADD COLUMN "last_state_id" text;--> statement-breakpoint
ALTER TABLE "sandboxes" ADD COLUMN "envd_version" text DEFAULT '0.6.13' NOT NULL;--> statement-breakpoint
CREATE INDEX "builds_created_at_index" ON "builds" USING btree ("created_at");--> statement-breakpoint
CREATE INDEX "sandboxes_sleeping_index" ON "sandboxes" USING btree ("end_at") WHERE "sandboxes"."state" = 'paused' and "sandboxes"."auto_resume";--> statement-breakpoint
-- A sandbox that is running after a resume still refers to its last pause.
UPDATE "sandboxes" SET "saved_at" = "snapshots"."created_at" FROM "snapshots"
WHERE "snapshots"."id" = "snapshot_id" AND "state" = 'running'
	AND ("events" @> '[{"message": "Resumed"}]' OR "events" @> '[{"message": "Booted from its disk"}]');
