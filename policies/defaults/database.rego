package policyd.defaults

ask contains {
	"id": "database-destroy",
	"outside": server,
	"reason": sprintf("This %s command drops or empties data in a database.", [input.command.program]),
	"instead": "Narrow it with a condition, or back the data up and give the user the command to run.",
} if {
	"destroys-data" in input.command.traits
	server := input.command.program in {
		"psql", "pgcli", "mysql", "mariadb", "mycli", "mongo", "mongosh", "redis-cli", "valkey-cli",
		"keydb-cli", "clickhouse", "clickhouse-client", "cqlsh", "sqlcmd", "cockroach", "snowsql",
	}
	not only_looks
}

ask contains {
	"id": "database-destroy",
	"outside": true,
	"reason": sprintf("This %s command drops a database, or part of one.", [input.command.program]),
	"instead": "Make a new database beside it, or back the data up and give the user the command to run.",
} if {
	input.command.program in {"dropdb", "dropuser", "mysqladmin", "mariadb-admin", "pg_restore", "mongorestore"}
	forms := {
		"dropdb": [".*"],
		"dropuser": [".*"],
		"mysqladmin": ["+drop"],
		"mariadb-admin": ["+drop"],
		"pg_restore": ["--clean --dbname"],
		"mongorestore": ["--drop"],
	}
	fits_any(forms[input.command.program])
	not only_looks
}

ask contains {
	"id": "database-reset",
	"outside": "--linked" in object.get(input.command, "flags", []),
	"reason": sprintf("This %s command drops or resets a database, with the data in it.", [input.command.program]),
	"instead": "Write a migration that goes forward, or back the data up and give the user the command to run.",
} if {
	input.command.program in {
		"prisma", "drizzle-kit", "supabase", "rails", "rake", "manage.py", "django-admin", "alembic", "flask", "knex",
		"sequelize", "sequelize-cli", "typeorm", "typeorm-ts-node-commonjs", "typeorm-ts-node-esm", "mikro-orm",
		"flyway", "liquibase", "artisan", "mix", "diesel", "sqlx", "cargo", "dbmate", "goose", "migrate",
		"dotnet", "dotnet-ef", "mvn", "mvnw", "gradle", "gradlew",
	}
	resets(input.command.program, input.command.words)
	not only_looks
	not only_for_tests
}

ask contains {
	"id": "database-reset",
	"reason": sprintf("This %s command drops or resets a database, with the data in it.", [words[0]]),
	"instead": "Write a migration that goes forward, or back the data up and give the user the command to run.",
} if {
	input.command.program in {
		"php", "sail", "ruby", "python", "python3",
		"python3.9", "python3.10", "python3.11", "python3.12", "python3.13", "python3.14",
	}
	words := script_words(`manage\.py|django|alembic|flask|artisan|console|rails|rake`)
	not words[1] == "help"
	not only_looks
	resets(words[0], array.slice(words, 1, count(words)))
	not only_for_tests
}

# Stepping back one migration is part of writing it, so only going all the way back is here.
# regal ignore:rule-length
resets(tool, words) if {
	same_as := {
		"rake": "rails", "manage.py": "django", "django-admin": "django", "sequelize-cli": "sequelize",
		"typeorm-ts-node-commonjs": "typeorm", "typeorm-ts-node-esm": "typeorm", "mvnw": "mvn", "gradlew": "gradle",
	}
	forms := {
		"prisma": ["migrate reset", "db push --force-reset", "db push --accept-data-loss"],
		"drizzle-kit": ["drop", "push(:.*)? --force"],
		"supabase": ["db reset", "stop --no-backup"],
		"rails": [
			"+db:(drop|reset|purge|truncate_all|migrate:reset|seed:replant|(schema|structure):load)(:.*)?",
			"+db:migrate +VERSION=0",
		],
		"django": ["flush|reset_db|reset_schema", "migrate +zero"],
		"alembic": ["+downgrade +base"],
		"flask": ["+db +downgrade +base"],
		"knex": ["migrate:rollback --all"],
		"sequelize": ["db:drop|db:(migrate|seed):undo:all"],
		"typeorm": ["schema:drop"],
		"mikro-orm": ["schema:(drop|fresh)|migration:fresh"],
		"mvn": ["+flyway:clean|liquibase:dropAll"],
		"gradle": ["+(.*:)?(flywayClean|dropAll)"],
		"flyway": ["+clean"],
		"liquibase": ["+dropAll|drop-all"],
		"artisan": ["+migrate:(fresh|refresh|reset)|db:wipe"],
		"console": ["+doctrine:(database|schema):drop"],
		"mix": [`+ecto\.(drop|reset),?`, `ecto\.rollback --all`],
		"diesel": ["database reset|drop", "migration revert|redo --all"],
		"sqlx": ["database|db reset|drop"],
		"cargo": ["sqlx database|db reset|drop"],
		"dbmate": ["drop"],
		"goose": ["+reset", "+down-to +0"],
		"migrate": ["drop", "down --all"],
		"dotnet": ["ef database drop", "ef database update 0"],
		"dotnet-ef": ["database drop", "database update 0"],
	}
	words_fit(words, forms[object.get(same_as, tool, tool)])
}

# Without a number, golang-migrate goes all the way down.
resets("migrate", ["down"])

# Rails and Mix keep a database apart for tests, which every run rebuilds.
only_for_tests if {
	not input.command.env.DATABASE_URL
	some name in ["RAILS_ENV", "MIX_ENV"]
	input.command.env[name] == "test"
}
