<mapper namespace="shop.Mapper">
  <select id="search">
    SELECT id FROM orders
    <where>
      <if test="user != null">AND user_id = #{user}</if>
      <if test="status != null">AND status = #{status}</if>
      <if test="kinds != null">
        AND kind IN <foreach collection="kinds" open="(" separator="," close=")">#{item}</foreach>
      </if>
    </where>
  </select>
  <update id="restock">
    UPDATE users SET stock = CASE name
    <foreach collection="all" item="it">WHEN #{it.name} THEN stock - #{it.count}</foreach>
    END WHERE vip = 1
  </update>
  <delete id="byExample">
    DELETE FROM wallets
    <where>
      <foreach collection="oredCriteria" item="criteria" separator="or">
        <if test="criteria.valid">
          <trim prefix="(" prefixOverrides="and" suffix=")">
            <foreach collection="criteria.criteria" item="criterion">and ${criterion.condition}</foreach>
          </trim>
        </if>
      </foreach>
    </where>
  </delete>
  <insert id="add">
    INSERT INTO users (<if test="id != null">id,</if><if test="vip != null">vip,</if> name)
    VALUES (<if test="id != null">#{id},</if><if test="vip != null">#{vip},</if> #{name})
  </insert>
  <select id="monthly">SELECT * FROM bills_${month}</select>
  <select id="like">SELECT id FROM users WHERE name LIKE '%${name}%'</select>
  <select id="compare">SELECT id FROM users WHERE age ${operator} #{age}</select>
  <update id="tidy" statementType="CALLABLE">{call tidy(#{id})}</update>
</mapper>
