package program

const postgresTarget = "help h,host= p,port= U,username= maintenance-db= f,force if-exists "

// Tools that migrate databases, publish packages or schedule commands. As in
// cloud, a row lists only the flags that take a value or that a default looks for.
var tools = table{
	"dropdb dropuser": {flags: exact(postgresTarget)},
	"pg_restore":      {flags: exact("help h,host= p,port= U,username= d,dbname= f,file=w F,format= j,jobs= n,schema= t,table= c,clean l,list")},
	"mongorestore":    {flags: exact("help h,host= d,db= uri= drop dryRun,dry-run")},
	"mysqladmin mariadb-admin": {subcommands: table{}, flags: exact(`help h,host= P,port= u,user= S,socket= p,password=?
		f,force`)},

	"prisma drizzle-kit":      tool("schema= config= f,force force-reset accept-data-loss"),
	"supabase":                tool("workdir= profile= o,output= db-url= project-ref= linked local no-backup dry-run"),
	"rails rake":              tool("f,rakefile= C,directory= r,require= I,libdir= e,environment= n,dry-run T,tasks>help D,describe>help"),
	"manage.py django-admin":  tool("settings= pythonpath= database= v,verbosity= plan>dry-run"),
	"alembic":                 tool("c,config= n,name= x= sql>dry-run"),
	"flask":                   tool("A,app= e,env-file= d,directory= x= sql>dry-run"),
	"knex":                    tool("knexfile= knexpath= cwd= client= connection= env= migrations-directory= all"),
	"sequelize sequelize-cli": tool("env= config= url= options-path= migrations-path="),
	"typeorm typeorm-ts-node-commonjs typeorm-ts-node-esm mikro-orm": tool("d,dataSource= config="),
	"liquibase":          tool("defaults-file= changelog-file= url= username= password= log-level= search-path="),
	"artisan":            tool("env= database= force pretend>dry-run"),
	"mix":                tool("r,repo= all dry-run"),
	"diesel sqlx dbmate": tool("D,u,url,database-url= config-file= migration-dir= migrations-dir= source= e,env= env-file= a,all dry-run"),
	"flyway goose":       {subcommands: table{}, parse: oneDash("dir= table= env= certfile=")},
	"migrate":            {subcommands: table{}, parse: oneDash("path= source= database= prefetch= lock-timeout= all")},
	"dotnet dotnet-ef":   tool("p,project= s,startup-project= c,context= configuration= framework= connection= dry-run"),

	"cargo":            tool("C= Z= config= color= manifest-path= p,package= registry= token= n,dry-run"),
	"gem":              tool("C= config-file= v,version= host= k,key="),
	"twine flit":       tool("r,repository= repository-url= f,ini-file="),
	"lerna changeset":  tool("loglevel= registry="),
	"vsce ovsx jsr":    tool("p,pat= dry-run"),
	"dart flutter pod": tool("C,directory= n,dry-run"),
	"mvn mvnw":         {subcommands: table{}, parse: oneDash("f,file= s,settings= pl,projects= P= D= T=")},
	"gradle gradlew":   tool("p,project-dir= x,exclude-task= P= D= task= tests= m,dry-run"),

	"crontab":  {flags: exact("h,help V,version u= l,list e r i T,test>dry-run")},
	"at batch": {flags: exact("h,help V,version f=r q= t= l,c,list d,r,remove")},
}
