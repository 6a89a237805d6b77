package e2e

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// The source has applied the changes one at a time. The feed meets them as a backlog, over so few keys that each has many.
func TestDatabaseCompactsAsIfOneAtATime(t *testing.T) {
	forEachPair(t, func(t *testing.T, r *replica) {
		random, db := rand.New(rand.NewPCG(3, 3)), r.db
		const columns = " (id int primary key, seat int unique, n int, big text)"
		db.exec("create table t"+columns, "create table made"+columns, "create table keyless (id int, seat int, n int, big text)")
		r.target.exec("create table made" + columns)
		db.logWholeRows("keyless")
		if db.isPostgres() {
			db.exec("alter table t alter big set storage external", "alter table made alter big set storage external")
		}
		r.matchesQuietly()
		conn := db.connect()
		for range 3 {
			for range 500 {
				id, other, n := random.IntN(12), random.IntN(12), random.IntN(3)
				big := fmt.Sprintf("repeat('%c', %d)", 'a'+random.IntN(3), []int{1, 3000}[random.IntN(2)])
				sql := []string{
					"insert into $ values (%[1]d, %[2]d, %[3]d, %[4]s)", "insert into $ values (%[1]d, null, %[3]d, %[4]s)", "insert into $ (id) values (%[1]d)",
					"delete from $ where id = %[1]d", "update $ set id = %[2]d where id = %[1]d", "update $ set seat = %[2]d where id = %[1]d",
					"update $ set seat = null where seat = %[2]d", "update $ set n = n + 1 where id < %[1]d", "update $ set big = %[4]s where id = %[1]d",
					db.pick("select %[1]d", "set binlog_row_image = "+[]string{"FULL", "MINIMAL", "NOBLOB"}[n]+" -- %[1]d"),
				}[random.IntN(10)]
				if random.IntN(200) == 0 {
					sql = "truncate table $ -- %[1]d"
				}
				sql = strings.Replace(fmt.Sprintf(sql, id, other, n, big), "$", []string{"t", "made", "keyless"}[random.IntN(3)], 1)
				if err := conn.Exec(sql); err != nil && !strings.Contains(strings.ToLower(err.Error()), "duplicate") {
					t.Fatal(err)
				}
			}
			r.matchesQuietly("t", "made", "keyless")
		}
	})
}

// bank moves money between two tables, notes each transfer in one without a key, and now and then alters them.
type bank struct {
	db        *database
	transfers atomic.Int64
}

const bankAccounts, bankTotal = 200, "400000.00"

func (b *bank) open() {
	var rows []string
	for id := range bankAccounts {
		rows = append(rows, fmt.Sprintf("(%d, 1000)", id))
	}
	for _, table := range []string{"checking", "savings"} {
		b.db.exec("create table "+table+" (id int primary key, balance decimal(12,2) not null)", "insert into "+table+" values "+strings.Join(rows, ", "))
	}
	b.db.exec("create table transfers (amount int)")
	b.db.logWholeRows("transfers")
}

// schemaChange gives each column that it adds a life: it is set, renamed, widened and dropped.
func (b *bank) schemaChange(step int) string {
	table, column := []string{"checking", "savings", "transfers"}[step/5%3], fmt.Sprint("c", step/5)
	return strings.NewReplacer("$t", table, "$c", column).Replace([]string{
		"alter table $t add $c varchar(5) not null default 'new'", "update $t set $c = 'set' where " + []string{"id", "id", "amount"}[step/5%3] + " = 7",
		"alter table $t rename column $c to old_$c",
		b.db.pick("alter table $t alter old_$c type varchar(9)", "alter table $t modify old_$c varchar(9) not null default 'new'"),
		[]string{"alter table $t drop old_$c", "select 1"}[step/5%2],
	}[step%5])
}

func (b *bank) transfer(random *rand.Rand) []string {
	amount := 1 + random.IntN(20)
	statements := []string{
		"begin", fmt.Sprintf("update checking set balance = balance - %d where id = %d", amount, random.IntN(bankAccounts)),
		fmt.Sprintf("insert into transfers (amount) values (%d)", amount),
		fmt.Sprintf("update savings set balance = balance + %d where id = %d", amount, random.IntN(bankAccounts)),
	}
	if random.IntN(100) == 0 { // one of several batches
		statements = append(statements, strings.Repeat("update savings set balance = balance - 1;", 29)+"update savings set balance = balance - 1",
			"update checking set balance = balance + 30")
	}
	return append(statements, "commit")
}

func TestDatabaseKeepsABanksTotalThroughKillsAndSchemaChanges(t *testing.T) {
	forEachPair(t, func(t *testing.T, r *replica) {
		b := &bank{db: r.db}
		b.open()
		r.matchesQuietly("checking", "savings")

		var done atomic.Bool
		var workers sync.WaitGroup
		defer func() {
			done.Store(true)
			workers.Wait()
		}()
		// The load runs a little ahead of each kill, so that its size does not depend on the machine.
		allowance := make(chan struct{}, 1000)
		teller, reader := r.db.connect(), r.target.connect()
		var reads atomic.Int64
		workers.Go(func() {
			for !done.Load() {
				rows, err := reader.Query("select (select sum(balance) from checking) + (select sum(balance) from savings)")
				if err != nil && !strings.Contains(err.Error(), "deadlock") && !strings.Contains(err.Error(), "definition has changed") || err == nil && rows[0][0] != bankTotal {
					t.Errorf("read %d of the target gives %v, %v; want %s", reads.Load(), rows, err, bankTotal)
					return
				}
				reads.Add(1)
				_ = reader.Exec(r.target.pick("select pg_sleep(0.002)", "do sleep(0.002)"))
			}
		})
		var load sync.WaitGroup
		load.Go(func() {
			random := rand.New(rand.NewPCG(1, 1))
			for range allowance {
				statements := b.transfer(random)
				if n := int(b.transfers.Add(1)); n%20 == 0 {
					statements = append([]string{b.schemaChange(n/20 - 1)}, statements...)
				}
				if err := teller.Exec(statements...); err != nil {
					t.Error(err)
				}
			}
		})
		const kills, perKill = 8, 100
		random := rand.New(rand.NewPCG(2, 2))
		for kill := range kills {
			p := r.start()
			for range perKill {
				allowance <- struct{}{}
			}
			goal := fmt.Sprintf("select count(*) from transfers having count(*) >= %d", kill*perKill+random.IntN(perKill))
			eventually(t, "the target to get further", func() bool {
				if !p.running() {
					t.Fatalf("the feed has ended:\n%s", &p.stderr)
				}
				rows, _ := r.target.server.Query(r.target.name, goal) // a reader can meet a schema change
				return len(rows) > 0
			})
			p.kill()
		}
		close(allowance)
		load.Wait()
		r.matches("checking", "savings", "transfers")
		if reads.Load() == 0 {
			t.Error("the target was never read")
		}
	})
}
