package program

import (
	"strings"

	"github.com/policyd/policyd/internal/action"
	"github.com/policyd/policyd/internal/shell/program/query"
	"github.com/policyd/policyd/internal/shell/word"
)

// Database clients. In each, the flag that carries statements is called --command.
var databaseClients = table{
	"psql pgcli": {
		flags: exact("c,command= d,dbname= h,host= p,port= U,username= f,file=r o,output=w v,set,variable= F= P= R= t A X q"),
		does:  client(query.SQL),
	},
	"mysql mariadb mycli": {
		flags: exact("e,execute,command= D,database= h,host= P,port= u,user= p,password=? S,socket= N B s"),
		does:  client(query.MySQL),
	},
	"sqlite3 sqlite duckdb litecli": {
		flags: exact("-cmd,c,s,command= -init=r -separator= -nullvalue= -readonly -header -column -json -csv -line -batch -bail -table -box"),
		does:  embeddedClient,
	},
	"clickhouse-client clickhouse": {flags: exact("q,query,command= h,host= port= u,user= password= d,database="), does: client(query.MySQL)},
	"cqlsh cockroach":              {flags: exact("e,execute,command= k,keyspace= u,username= p,password= f,file=r url="), does: client(query.SQL)},
	"sqlcmd snowsql":               {flags: exact("Q,q,query,command= S= U= P= d= i=r o="), does: client(query.SQL)},
	"mongosh mongo":                {flags: exact("eval,command= host= port= u,username= p,password= f,file=r quiet"), does: client(query.Mongo)},
	"redis-cli valkey-cli keydb-cli": {
		flags: exact("h= p= s= a= u= n= r= i= d= t= user= pass= cacert= cert= key= pattern= tls raw"),
		does: func(c *call) {
			c.statements(query.Redis, word.Join(c.operands, " "))
			client(query.Redis)(c)
		},
	},
}

func client(dialect query.Dialect) func(*call) {
	return func(c *call) {
		c.statements(dialect, word.Join(c.Values("--command"), "\n;\n"))
		c.statements(dialect, c.stdin.Text)
	}
}

// embeddedClient takes a database file, and then statements.
func embeddedClient(c *call) {
	if len(c.operands) > 0 && !strings.HasPrefix(c.operands[0].Text, ":") {
		c.touch(reads, c.operands[0])
	}
	if len(c.operands) > 0 && c.operands[0].Text != ":memory:" && !c.Has("-readonly") {
		c.statements(query.SQL, word.Join(from(c.operands, 1), "\n;\n"))
		client(query.SQL)(c)
	}
}

func (c *call) statements(dialect query.Dialect, text string) {
	c.Budget.Spend(len(text))
	if dialect == query.SQL || dialect == query.MySQL {
		c.shellEscapes(text, `\!`, ".shell ", ".system ")
	}
	if query.Destroys(dialect, text) {
		c.trait(action.TraitDestroysData)
	}
}
