package e2e

import (
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/tailrace-cdc/tailrace/internal/testserver"
)

// myPair runs a test on a primary that has the table t and on its replica, both of MySQL and of MariaDB.
// On MariaDB the replica writes in a domain of its own, as it does under a source of its own on MySQL.
func myPair(t *testing.T, test func(t *testing.T, primary, replica *database)) {
	run := func(t *testing.T, primary *database, flags ...string) {
		replica := &database{t, own(primary.server.StartReplica(flags...))(t), primary.name}
		must(t, replica.server.CatchUp())
		test(t, primary, replica)
	}
	t.Run("mysql", func(t *testing.T) { run(t, myOwn(t, testserver.MySQLWithGTIDs()...)) })
	t.Run("mariadb", func(t *testing.T) { run(t, mariaOwn(t, "--log-slave-updates"), "--gtid-domain-id=7") })
}

func myPromote(replica *database) { must(replica.t, replica.server.Promote()) }

func (f *feed) reading(db *database) *feed {
	f.from = db.url()
	return f
}

func TestMySQLFeedFailsOverAndBackWhateverTheOrderOfTransactions(t *testing.T) {
	myPair(t, func(t *testing.T, primary, replica *database) {
		// A value that the format refuses ends a run inside its transaction.
		primary.exec("alter table t add n bigint unsigned")
		must(t, replica.server.CatchUp())
		asDebezium := []string{"--format", "debezium", "--with", "schemas.enable=false"}
		const precise = "--with=bigint.unsigned.handling.mode=precise"
		torn, whole, idle := fileFeed(primary, asDebezium...).catchUp(), fileFeed(primary).catchUp(), fileFeed(primary).catchUp()
		ofReplica := fileFeed(replica).catchUp()

		replica.exec("stop replica", myInsert(9001), "flush binary logs", myInsert(9002))
		primary.exec("/*!80400 set gtid_next = 'fedcba98-7654-3210-ff80-0123456789ab:tagged:7' */ /*M! do 0 */", myInsert(1))
		myPrepare(primary, "'across'", myInsert(9003))
		primary.exec("flush binary logs", myInsert(2))
		whole.catchUp()
		primary.exec(primary.insertRange("t", 3, 9000, "if(i = 8000, ~0, 0)"))
		torn.attempt().exits(1, "bigint.unsigned.handling.mode")
		replica.exec("start replica")
		must(t, replica.server.CatchUp())
		myPromote(replica)
		replica.exec("xa commit 'across'")

		torn.reading(replica).attempt().exits(1, "bigint.unsigned.handling.mode")
		torn.catchUp(precise).expect(inserted(1, 9003)...)
		whole.reading(replica).catchUp().expect(slices.Concat(inserted(1, 2), inserted(9001, 9002), inserted(3, 9000), inserted(9003, 9003))...)
		inReplicasOrder := slices.Concat(inserted(9001, 9002), inserted(1, 9000), inserted(9003, 9003))
		idle.reading(replica).catchUp().expect(inReplicasOrder...)
		ofReplica.catchUp().expect(inReplicasOrder...)

		torn.reading(primary).attempt(precise).exits(1, "different server", "lacks transactions", "not replicating")
		if primary.isMariaDB() {
			primary.exec("set global gtid_slave_pos = @@gtid_binlog_pos")
		}
		must(t, primary.server.Follow(replica.server))
		must(t, primary.server.CatchUp())
		myPromote(primary)
		primary.exec(myInsert(9004))
		torn.catchUp(precise).catchUp(precise).expect(inserted(1, 9004)...)
	})
}

func TestMySQLRunningFeedWaitsForAReplicaThatIsBehindAndRefusesOneWithAGap(t *testing.T) {
	myPair(t, func(t *testing.T, primary, replica *database) {
		f, left := fileFeed(primary), fileFeed(primary).catchUp()
		proxy := f.interposeProxy()
		p := f.start().awaitStreaming()
		replica.exec("stop replica sql_thread")
		primary.exec(myInsert(1))
		f.awaitRecords(1)
		primary.exec(myInsert(2))
		proxy.Retarget(replica.server.Addr())
		proxy.Cut()
		p.awaitLog("behind the feed", 1)
		replica.exec("start replica")
		primary.exec(myInsert(3))
		f.awaitRecords(3)
		f.expect(inserted(1, 3)...)
		p.kill()

		myPurge(replica)
		left.reading(replica).attempt().exits(1, "different server", "purged", "gap")

		myCatchUpAcrossFailover(t, primary, replica)
	})
}

// myCatchUpAcrossFailover has a run take its end from the primary and finish on the replica, which never gets the last row.
func myCatchUpAcrossFailover(t *testing.T, primary, replica *database) {
	primary.exec("create table wide (id int, v text)")
	must(t, replica.server.CatchUp())
	f := mySelect(fileFeed(primary), "*.t").catchUp()
	primary.exec(myInsert(4), primary.insertRange("wide", 1, 50, "repeat('x', 60000)"), myInsert(5))
	must(t, replica.server.CatchUp())
	myPromote(replica)
	primary.exec(myInsert(99))

	// The first proxy cuts the stream, and the second leads to the replica from then on.
	cutter := own(testserver.StartProxy(primary.server.Addr()))(t)
	cutter.CutAfter(1 << 20)
	front := f.interposeProxy()
	front.Retarget(cutter.Addr())
	p := f.attempt().awaitStreaming()
	front.Retarget(replica.server.Addr())
	p.awaitLog("msg=reconnecting", 1).exits(0)
	f.expect(inserted(4, 5)...)
}

func TestMariaDBUnrelatedServerWithTheSameGTIDsIsRefused(t *testing.T) {
	db := mariaOwn(t)
	f := fileFeed(db).catchUp()
	twin := &database{t, own(testserver.StartMariaDB())(t), db.name}
	must(t, twin.server.Exec("", "set timestamp = 1000000000", "create database "+db.name+" character set utf8mb4", "use "+db.name, myTable, myInsert(1)))
	f.reading(twin).attempt().exits(1, "replaced", "gap")
	twin.exec("set global server_id = 2")
	f.attempt().exits(1, "different server", "transaction 0-1-2 is not the one")
	f.expect()
}

func TestMariaDBReplicaThatLogsOnlySinceItsPromotionContinuesAFeedThatHadCaughtUp(t *testing.T) {
	primary := mariaOwn(t)
	replica := &database{t, own(primary.server.StartReplica("--skip-log-slave-updates"))(t), primary.name}
	current, behind := fileFeed(primary).catchUp(), fileFeed(primary).catchUp()
	primary.exec(myInsert(1))
	_, url := myUser(primary, myPassword, myPrivileges)
	must(t, replica.server.CatchUp())
	current.catchUp()
	myTry(replica, strings.Replace(url, primary.server.Addr(), replica.server.Addr(), 1), 2, "log_slave_updates")
	myPromote(replica)
	replica.exec(myInsert(2))
	current.reading(replica).catchUp().expect(inserted(1, 2)...)
	behind.reading(replica).attempt().exits(1, "never logged", "gap")
}

// A first position is read in several steps while transactions commit, and must be one cut of the log all the same.
func TestMySQLFeedsBegunOnABusyServerFailOverWithoutGapsOrRepeats(t *testing.T) {
	myPair(t, func(t *testing.T, primary, replica *database) {
		primary.exec("insert into t values (0)", "create table n (id int primary key auto_increment)")
		var writers errgroup.Group
		var stop atomic.Bool
		for _, sql := range []string{"update t set id = id + 1", "insert into n values ()", "insert into n values ()"} {
			conn := primary.connect()
			writers.Go(func() (err error) {
				for err == nil && !stop.Load() {
					err = conn.Exec(sql)
				}
				return err
			})
		}
		feeds := make([]*feed, 3)
		for i := range feeds {
			feeds[i] = mySelect(fileFeed(primary), "*.t").catchUp()
		}
		stop.Store(true)
		must(t, writers.Wait())
		primary.exec("update t set id = id + 1")
		must(t, replica.server.CatchUp())
		last, _ := strconv.Atoi(primary.value("select id from t"))
		for _, f := range feeds {
			ids := slices.DeleteFunc(f.reading(replica).catchUp().summary(), func(line string) bool { return line[0] != 'c' })
			if len(ids) == 0 || !slices.Equal(ids, inserted(last+1-len(ids), last)) {
				t.Errorf("the ids up to %d are %.2000s", last, strings.Join(ids, ", "))
			}
		}
	})
}
