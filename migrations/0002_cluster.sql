CREATE TABLE "nodes" (
	"id" text PRIMARY KEY NOT NULL,
	"url" text NOT NULL,
	"link_secret" text NOT NULL,
	"report" jsonb NOT NULL,
	"is_drained" boolean DEFAULT false NOT NULL,
	"seen_at" timestamp (3) with time zone NOT NULL,
	"lease_until" timestamp (3) with time zone NOT NULL,
	"is_given_up" boolean DEFAULT false NOT NULL
);
--> statement-breakpoint
CREATE TABLE "stored_layers" (
	"id" text PRIMARY KEY NOT NULL,
	"state" text NOT NULL,
	"idle_passes" integer DEFAULT 0 NOT NULL
);
--> statement-breakpoint
CREATE INDEX "snapshots_node_id_uploaded_at_created_at_index" ON "snapshots" USING btree ("node_id","uploaded_at","created_at");