CREATE TABLE "volumes" (
	"id" text PRIMARY KEY NOT NULL,
	"team_id" text NOT NULL,
	"name" text NOT NULL,
	"mode" text NOT NULL,
	"size_mb" integer NOT NULL,
	"secret" text NOT NULL,
	"created_at" timestamp (3) with time zone DEFAULT now() NOT NULL,
	"node_id" text NOT NULL,
	"is_on_shared_storage" boolean DEFAULT false NOT NULL,
	"deleted_at" timestamp (3) with time zone,
	"snapshot_id" text,
	"writer_id" text,
	"claimed_at" timestamp (3) with time zone
);
--> statement-breakpoint
ALTER TABLE "sandboxes" ADD COLUMN "volume_mounts" jsonb DEFAULT '[]'::jsonb NOT NULL;--> statement-breakpoint
ALTER TABLE "sandboxes" ADD COLUMN "extension_params" jsonb;--> statement-breakpoint
ALTER TABLE "volumes" ADD CONSTRAINT "volumes_snapshot_id_snapshots_id_fk" FOREIGN KEY ("snapshot_id") REFERENCES "public"."snapshots"("id") ON DELETE no action ON UPDATE no action;--> statement-breakpoint
CREATE UNIQUE INDEX "volumes_team_id_name_index" ON "volumes" USING btree ("team_id","name") WHERE "volumes"."deleted_at" is null;--> statement-breakpoint
CREATE INDEX "volumes_deleted_at_index" ON "volumes" USING btree ("deleted_at");--> statement-breakpoint
CREATE INDEX "volumes_snapshot_id_index" ON "volumes" USING btree ("snapshot_id");