# Read by backup and restore. It refuses to go on if brood uses another database than the one in the Compose file.

settings=$(cd "$(dirname "$0")/.." && docker compose config router)
case $settings in
  *"BROOD_DATABASE_URL: postgres://brood@postgres:5432/brood"*) ;;
  *)
    echo "BROOD_DATABASE_URL names a Postgres of your own: use pg_dump and pg_restore, as docs/operations.md says" >&2
    exit 1
    ;;
esac

# keys_tar ARGUMENT...: runs tar on the volumes that hold the passwords, the API token and the vault's key.
keys_tar() { docker compose run --rm -T --no-deps --entrypoint tar secrets -C / "$@"; }
