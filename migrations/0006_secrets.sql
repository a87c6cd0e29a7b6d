CREATE TABLE "egress_entries" (
	"sandbox_id" text NOT NULL,
	"event" jsonb NOT NULL,
	"count" bigint NOT NULL,
	"last_at" timestamp (3) with time zone NOT NULL,
	CONSTRAINT "egress_entries_sandbox_id_event_pk" PRIMARY KEY("sandbox_id","event")
);
--> statement-breakpoint
CREATE TABLE "secrets" (
	"id" text PRIMARY KEY NOT NULL,
	"team_id" text NOT NULL,
	"name" text NOT NULL,
	"random_name" text,
	"version" integer DEFAULT 1 NOT NULL,
	"sealed" text NOT NULL,
	"metadata" jsonb NOT NULL,
	"idempotency_key" text,
	"created_at" timestamp (3) with time zone DEFAULT now() NOT NULL,
	"updated_at" timestamp (3) with time zone DEFAULT now() NOT NULL,
	CONSTRAINT "secrets_randomName_unique" UNIQUE("random_name")
);
--> statement-breakpoint
CREATE TABLE "server_keys" (
	"id" text PRIMARY KEY NOT NULL,
	"sealed" text NOT NULL
);
--> statement-breakpoint
ALTER TABLE "egress_entries" ADD CONSTRAINT "egress_entries_sandbox_id_sandboxes_id_fk" FOREIGN KEY ("sandbox_id") REFERENCES "public"."sandboxes"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
CREATE UNIQUE INDEX "secrets_team_id_name_index" ON "secrets" USING btree ("team_id","name");--> statement-breakpoint
CREATE INDEX "secrets_team_id_created_at_index" ON "secrets" USING btree ("team_id","created_at");